// Switching between stacks. ucontext would make two system calls for each switch.
#pragma once

#include <stdint.h>
#include <string.h>

// Pushes the registers that a callee must keep, stores the stack pointer in `*from`, and pops the
// same from the stack `to`.
extern "C" __attribute__((visibility("hidden"))) void rpcd_switch_stacks(void **from, void *to);

#define RPCD_SWITCH_(body)                                                                         \
  asm(".pushsection .text\n"                                                                       \
      ".p2align 4\n"                                                                               \
      ".globl rpcd_switch_stacks\n"                                                                \
      ".hidden rpcd_switch_stacks\n"                                                               \
      ".type rpcd_switch_stacks, %function\n"                                                      \
      "rpcd_switch_stacks:\n" body "\n"                                                            \
      ".size rpcd_switch_stacks, . - rpcd_switch_stacks\n"                                         \
      ".popsection");

namespace rpcd::cpu {

#if defined(__x86_64__)
// Six registers, where to return to, and a null return address that also aligns the stack.
constexpr int FrameWords = 8, ReturnWord = 6;
RPCD_SWITCH_(R"(
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret)")
#elif defined(__aarch64__)
constexpr int FrameWords = 20, ReturnWord = 11;
RPCD_SWITCH_(R"(
  sub sp, sp, 160
  stp x19, x20, [sp];      stp x21, x22, [sp, 16];  stp x23, x24, [sp, 32]
  stp x25, x26, [sp, 48];  stp x27, x28, [sp, 64];  stp x29, x30, [sp, 80]
  stp d8, d9, [sp, 96];    stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]
  stp d14, d15, [sp, 144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp];      ldp x21, x22, [sp, 16];  ldp x23, x24, [sp, 32]
  ldp x25, x26, [sp, 48];  ldp x27, x28, [sp, 64];  ldp x29, x30, [sp, 80]
  ldp d8, d9, [sp, 96];    ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]
  ldp d14, d15, [sp, 144]
  add sp, sp, 160
  ret)")
#else
#error "the CPU device runs on x86-64 and arm64"
#endif
#undef RPCD_SWITCH_

// A stack pointer under `top`, switching to which calls `entry`. That must never return.
inline void *new_fiber(char *top, void (*entry)()) {
  auto *frame = reinterpret_cast<uintptr_t *>(top) - FrameWords;
  memset(frame, 0, FrameWords * sizeof *frame);
  frame[ReturnWord] = reinterpret_cast<uintptr_t>(entry);
  return frame;
}

} // namespace rpcd::cpu
