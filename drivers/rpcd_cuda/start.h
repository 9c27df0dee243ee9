// The kernel that runs a program. The compiler reads this before a source.
extern "C" __device__ int rpcd_main(int, char **);

// The bound keeps registers few enough for a block of any size.
extern "C" __global__ void __launch_bounds__(1024)
    __rpcd_start(int __argc, char **__argv, char **, int *__status) {
  if (int __result = rpcd_main(__argc, __argv)) atomicOr(__status, __result);
}
