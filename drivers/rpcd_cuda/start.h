// The compiler reads this before each source.
extern "C" __device__ int rpcd_main(int, char **);

#if defined(__RPCD_START)
// The kernel that runs a program. The bound keeps registers few enough for a block of any size.
extern "C" __global__ void __launch_bounds__(1024)
    __rpcd_start(int __argc, char **__argv, char **, int *__status) {
  if (int __result = rpcd_main(__argc, __argv)) atomicOr(__status, __result);
}
#endif
