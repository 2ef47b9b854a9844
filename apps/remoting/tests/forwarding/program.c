// Makes each class of call, and checks what double.c must then have done. The arguments name scenes.
// Its calls have no prototypes, so that it needs none of NVIDIA's headers: a size has to be a long.
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define OK(call) assert((call) == 0)
enum { UP = 1, DOWN, ACROSS, BY_ADDRESS };
typedef struct { unsigned x, y, z; } Dim3;
typedef struct { int count; float factor; char unused[3000]; int last; } Scaling;
void *__cudaRegisterFatBinary(void *);
const char *cudaGetErrorString(int), *cudaGetErrorName(int);
int cudnnSetDropoutDescriptor(void *, void *, float, void *, long, long);

// Their addresses stand for the kernels and the variable, as those of nvcc's stubs do.
static char scale, fault, crash, spin, absent, variable;
static const char IMAGE[] = "# scale fault crash spin";
static const Dim3 ONE = {1, 1, 1};
static void *const NONE = 0;

static float *on_device(float value) {
  float *address;
  OK(cudaMalloc(&address, 64L));
  OK(cudaMemcpy(address, &value, sizeof value, UP));
  return address;
}

static float value_at(void *address) {
  float value;
  OK(cudaMemcpyAsync(&value, address, sizeof value, DOWN, NONE));
  OK(cudaStreamSynchronize(NONE));
  return value;
}

static int launch(void *kernel, unsigned threads) {
  return cudaLaunchKernel(kernel, ONE, (Dim3){threads, 1, 1}, NONE, 0L, NONE);
}

// x becomes 2x + 1.
static int step(float *x, void *stream) {
  void *arguments[] = {&(char){0}, &x, &(Scaling){1, 2}};
  return cudaLaunchKernel(&scale, ONE, ONE, arguments, 0L, stream);
}

static void *use_first_device(void *unused) {
  int device;
  OK(cudaGetDevice(&device) || device);
  return on_device(1);
}

static void devices(void) {
  int count, device, active, flags, attributes[22];
  char properties[1008 + 1] = {[1008] = 42};
  OK(cudaGetDeviceCount(&count) || count != 2);
  OK(cudaGetDeviceProperties(properties, 1) || strcmp(properties, "Double 1") || properties[1008] != 42);
  OK(cuDevicePrimaryCtxGetState(1, &flags, &active) || active);
  OK(cudaSetDevice(1) || cuDevicePrimaryCtxGetState(1, &flags, &active) || !active);
  assert(cudaSetDevice(2) == 101 && cudaPeekAtLastError() == 101 && cudaGetLastError() == 101);
  OK(cudaGetLastError());

  pthread_t thread;
  void *other;
  OK(pthread_create(&thread, 0, use_first_device, 0) || pthread_join(thread, &other));
  OK(cudaPointerGetAttributes(attributes, other) || attributes[0] != 2 || attributes[1] != 0);
  OK(cudaPointerGetAttributes(attributes, on_device(0)) || attributes[1] != 1);
  OK(cudaGetDevice(&device) || device != 1 || cudaSetDevice(0));

  void *gpu;
  long processes[2];
  OK(nvmlInit() || nvmlDeviceGetHandleByIndex_v2(1, &gpu) || nvmlDeviceGetUUID(gpu, properties, 96));
  OK(strcmp(properties, "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"));
  count = 0;
  assert(nvmlDeviceGetComputeRunningProcesses(gpu, &count, NONE) == 7 && count == 1);
  OK(nvmlDeviceGetComputeRunningProcesses(gpu, &count, processes) || processes[1] != 1 << 20);
}

static void names(void) {
  int count;
  char properties[1008];
  printf("status %d:", cudaGetDeviceCount(&count));
  for (int i = 0; i < count; i++) OK(cudaGetDeviceProperties(properties, i)), printf(" %s", properties);
  puts("");
}

static void copies(void) {
  // More than a server holds for a client, and no whole number of pieces.
  long size = (33 << 20) + 5;
  char *sent = malloc(size), *back = calloc(size, 1), *first, *second, *pinned;
  for (long i = 0; i < size; i += 509) sent[i] = i;
  OK(cudaMalloc(&first, size) || cudaMalloc(&second, size) || cudaHostAlloc(&pinned, size, 0));
  OK(cudaMemcpy(first, sent, size, UP) || cudaMemcpy(second, first, size, ACROSS));
  OK(cudaMemcpy(back, second, size, DOWN) || memcmp(sent, back, size));

  void *event;
  OK(cudaEventCreate(&event) || cudaMemsetAsync(first, 3, 8L, NONE));
  OK(cudaMemcpyAsync(pinned, first, 8L, DOWN, NONE) || cudaEventRecord(event, NONE));
  OK(cudaEventQuery(event) || pinned[7] != 3);
  // Down and up again through pinned memory, with no wait between.
  OK(cudaMemsetAsync(first, 4, 8L, NONE) || cudaMemcpyAsync(pinned, first, 8L, DOWN, NONE));
  OK(cudaMemcpyAsync(second, pinned, 8L, UP, NONE) || cudaMemcpy(back, second, 8L, DOWN) || back[7] != 4);
  OK(cudaMemcpy2DAsync(first, 4L, "ab.cd.", 3L, 2L, 2L, UP, NONE) || cudaMemcpy(back, first, 6L, DOWN));
  OK(memcmp(back, "ab\4\4cd", 6));
  OK(cudaMemcpy(back, "xy", 2L, BY_ADDRESS) || memcmp(back, "xy", 2));

  int attributes[22];
  OK(cudaPointerGetAttributes(attributes, pinned + 9) || attributes[0] != 1);
  OK(cudaPointerGetAttributes(attributes, &size) || attributes[0] != 0);
  assert(cudaMemcpy(first + 1, sent, size, UP) == 1 && cudaMemset(first, 0, size + 1) == 1);
  assert(cudaFree(first + 1) == 1 && cudaFreeHost(sent) == 1);
  OK(cudaFree(first) || cudaFreeHost(pinned) || cudaEventDestroy(event));
  assert(cudaMemcpy(back, first, 1L, DOWN) == 1 && cudaEventQuery(event) == 1);
  assert(cudaMalloc(&first, 1L << 40) == 2);
  OK(strcmp(cudaGetErrorString(2), "out of memory") || strcmp(cudaGetErrorName(2), "cudaErrorMemoryAllocation"));
}

static void kernels(void) {
  float *x = on_device(1);
  void *arguments[] = {&(char){10}, &x, &(Scaling){1, 3, {0}, 1000}}, *kernel, *stream, *module;
  Dim3 grid, block;
  long shared;
  OK(__cudaPushCallConfiguration((Dim3){1, 2, 3}, (Dim3){4, 5, 6}, 7L, NONE) || __cudaGetKernel(&kernel, &scale));
  OK(__cudaPopCallConfiguration(&grid, &block, &shared, &stream));
  OK(__cudaLaunchKernel(kernel, grid, block, arguments, shared, stream));
  assert(value_at(x) == 3 + 10 + 1000 + 720 + 7);

  arguments[2] = &(Scaling){1, 0};
  int cluster[18] = {4, 0, 2, 1, 1};
  struct { Dim3 grid, block; long shared; void *stream; int *attributes, count; } config = {ONE, ONE, 100, 0, cluster, 1};
  OK(cudaLaunchKernelExC(&config, &scale, arguments) || value_at(x) != 10 + 1 + 100 + 4 * 2);
  OK(cuModuleLoadData(&module, IMAGE) || cuModuleGetFunction(&kernel, module, "scale"));
  OK(cuLaunchKernel(kernel, 2, 1, 1, 1, 1, 3, 0, NONE, arguments, NONE) || value_at(x) != 10 + 6);
  OK(cuModuleUnload(module));
  assert(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NONE, arguments, NONE) == 98);
  assert(launch(&absent, 1) == 500 && launch(&grid, 1) == 98 && launch(&spin, 0) == 9);

  int attributes[36], value;
  OK(cudaFuncGetAttributes(attributes, &scale) || attributes[6] != 1024 || attributes[7] != 32 || attributes[11]);
  OK(cudaFuncSetAttribute(&scale, 8, 60000) || cudaFuncGetAttributes(attributes, &scale) || attributes[11] != 60000);
  assert(cudaFuncSetAttribute(&scale, 8, 1 << 20) == 1);
  OK(cudaMemcpyFromSymbol(&value, &variable, 4L, 0L, DOWN) || value != 7);
  OK(cudaMemcpyToSymbol(&variable, &(int){8}, 4L, 0L, UP) || cudaGetSymbolAddress(&x, &variable));
  OK(cudaMemcpy(&value, x, 4L, DOWN) || value != 8);
}

static void graphs(void) {
  float *x = on_device(1);
  void *stream, *graph, *executable;
  int status, priority;
  OK(cudaStreamCreateWithPriority(&stream, 1, -2) || cudaStreamGetPriority(stream, &priority) || priority != -2);
  OK(cudaStreamSynchronize(stream) || cudaStreamBeginCapture(stream, 0) || step(x, stream));
  OK(cudaStreamIsCapturing(stream, &status) || status != 1);
  assert(cudaStreamSynchronize(stream) == 900);
  OK(cudaStreamEndCapture(stream, &graph) || cudaStreamIsCapturing(stream, &status) || status);
  OK(cudaGraphInstantiateWithFlags(&executable, graph, 0L) || cudaGraphDestroy(graph) || value_at(x) != 1);
  OK(cudaGraphLaunch(executable, stream) || cudaGraphLaunch(executable, stream) || value_at(x) != 7);
  assert(cudaStreamSynchronize(executable) == 1 && cudaGraphDestroy(NONE) == 1);
  OK(cudnnDestroyTensorDescriptor(NONE) || cudaDeviceSynchronize());
}

// As PyTorch does it. x becomes 2x² + bias, and the result is the algorithm's note on the bias.
static long matmul(void *handle, long rows, float *x, float *bias) {
  void *operation, *layout, *preference;
  long result[12];
  int found;
  OK(cublasLtMatmulDescCreate(&operation, 68, 0) || cublasLtMatrixLayoutCreate(&layout, 0, rows, 1L, 1L));
  OK(cublasLtMatmulDescSetAttribute(operation, 8, &x, 8L) || cublasLtMatmulDescSetAttribute(operation, 8, &bias, 8L));
  OK(cublasLtMatmulPreferenceCreate(&preference) || cublasLtMatmulPreferenceSetAttribute(preference, 1, &rows, 8L));
  OK(cublasLtMatmulAlgoGetHeuristic(handle, operation, layout, layout, layout, layout, preference, 1, result, &found));
  assert(found == 1 && result[0] == rows);
  OK(cublasLtMatmul(handle, operation, &(float){2}, x, layout, x, layout, &(float){0}, x, layout, x, layout, result, NONE, 0L, NONE));
  OK(cublasLtMatmulDescDestroy(operation) || cublasLtMatrixLayoutDestroy(layout) || cublasLtMatmulPreferenceDestroy(preference));
  return result[1];
}

static void blas(void) {
  void *handle;
  int mode;
  float *a = on_device(2), *b = on_device(3), *c = on_device(4);
  // A scalar at the very end of the memory that can be read.
  char *pages = mmap(0, 2 * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  float *ten = (float *)(pages + getpagesize()) - 1;
  *ten = 10, mprotect(ten + 1, getpagesize(), PROT_NONE);
  OK(cublasCreate_v2(&handle) || cublasSetMathMode(handle, 3) || cublasGetMathMode(handle, &mode) || mode != 3);
  OK(cublasSgemm_v2(handle, 0, 0, 1, 1, 1, ten, a, 1, b, 1, &(float){0.5}, c, 1) || value_at(c) != 62);
  OK(cublasSetPointerMode_v2(handle, 1) || cublasSgemm_v2(handle, 0, 0, 1, 1, 1, a, a, 1, a, 1, b, c, 1));
  OK(value_at(c) != 8 + 3 * 62 || cublasSdot_v2(handle, 1, a, 1, b, 1, c) || value_at(c) != 6);
  OK(matmul(handle, 1, a, b) || value_at(a) != 11 || matmul(handle, 1, a, c) || value_at(a) != 248);
  assert(matmul(handle, 2, a, c + 1) == 4 && matmul(handle, 2, a, c + 2) == 8);
}

// More shapes than the server keeps descriptors for.
static void shapes(void) {
  void *handle;
  float *x = on_device(1), *bias = on_device(1);
  OK(cublasCreate_v2(&handle));
  for (long rows = 1; rows < 9000; rows++) matmul(handle, rows, x, bias);
  OK(matmul(handle, 1, x, bias) || value_at(x) != 19);
}

static int run_plan(void *handle, void *plan, float *x, float *scale) {
  void *pack;
  OK(cudnnBackendCreateDescriptor(16, &pack) || cudnnBackendSetAttribute(pack, 1003, 6, 1L, &NONE));
  OK(cudnnBackendSetAttribute(pack, 1001, 6, 3L, (float *[]){x, scale, x}));
  OK(cudnnBackendSetAttribute(pack, 1000, 3, 3L, (long[]){1001, 1002, 1003}) || cudnnBackendFinalize(pack));
  int status = cudnnBackendExecute(handle, plan, pack);
  OK(cudnnBackendDestroyDescriptor(pack));
  return status;
}

static void dnn(void) {
  void *handle, *tensor, *dropout, *rnn, *matrix;
  long size;
  int sizes[3], strides[3], type, rank;
  OK(cudnnCreate(&handle) || cudnnCreateTensorDescriptor(&tensor));
  for (int n = 5; n < 7; n++) {
    OK(cudnnSetTensorNdDescriptor(tensor, 0, 2, (int[]){n, 1}, (int[]){1, 1}));
    OK(cudnnGetBatchNormalizationTrainingExReserveSpaceSize(handle, 0, 0, NONE, tensor, &size) || size != 4 * n);
  }
  float *states = on_device(0);
  OK(cudnnCreateDropoutDescriptor(&dropout) || cudnnCreateRNNDescriptor(&rnn));
  OK(cudnnSetDropoutDescriptor(dropout, handle, 0.5, states, 4, 1) || cudnnSetDropoutDescriptor(dropout, handle, 0.5, states, 4, 1));
  OK(cudnnSetRNNDescriptor_v8(rnn, 0, 0, 0, 0, 0, 0, 0, 0, 2, 2, 2, 1, dropout, 0));
  OK(cudnnGetRNNWeightParams(handle, rnn, 0, 64L, states, 3, tensor, &matrix, NONE, NONE) || matrix != states + 12);
  OK(cudnnGetTensorNdDescriptor(tensor, 3, &type, &rank, sizes, strides) || rank != 3 || sizes[2] != 2);
  OK(cudaMemcpy(&rank, states, 4L, DOWN) || rank != 2);

  // A scalar on the host, at an address that is also one of the device's.
  void *scalar, *graph, *plan;
  float *x = on_device(3), *twin = MAP_FAILED;
  for (float *address; twin == MAP_FAILED;) {
    address = on_device(0);
    twin = mmap(address, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  }
  *twin = 5;
  OK(cudnnBackendCreateDescriptor(17, &scalar) || cudnnBackendCreateDescriptor(15, &graph) || cudnnBackendCreateDescriptor(5, &plan));
  OK(cudnnBackendSetAttribute(scalar, 908, 2, 1L, "\1") || cudnnBackendSetAttribute(scalar, 906, 3, 1L, &(long){1002}));
  OK(cudnnBackendSetAttribute(graph, 801, 15, 1L, &scalar) || cudnnBackendGetAttribute(graph, 202, 15, 1L, &size, &plan));
  OK(run_plan(handle, plan, x, twin) || run_plan(handle, plan, x, twin) || value_at(x) != 75);

  long index[2] = {0, 42};
  char text[8];
  OK(cudnnBackendSetAttribute(graph, 1301, 3, 1L, &(long){9}) || cudnnBackendGetAttribute(graph, 1301, 3, 2L, &size, index));
  assert(size == 1 && index[0] == 9 && index[1] == 42 && run_plan(handle, graph, x, twin) == 3000);
  cudnnGetLastErrorString(text, sizeof text);
  OK(strcmp(text, "no such") || value_at(x) != 75);
}

// What a training step does, STEPS times, with one wait in each.
static void steps(void) {
  void *blas, *dnn, *plan, *event;
  float *x = on_device(0), *biases;
  int device, status;
  OK(cublasCreate_v2(&blas) || cudnnCreate(&dnn) || cudnnBackendCreateDescriptor(5, &plan) || cudaMalloc(&biases, 1L << 20));
  for (int i = 0; i < atoi(getenv("STEPS")); i++) {
    OK(cudaGetDevice(&device) || cudaStreamIsCapturing(NONE, &status) || cudaMemcpyAsync(x, &(float){i}, 4L, UP, NONE));
    OK(cudaEventCreateWithFlags(&event, 2) || cudaEventRecord(event, NONE));
    OK(cudaFuncSetAttribute(&scale, 8, 100) || step(x, NONE) || run_plan(dnn, plan, x, &(float){1}));
    matmul(blas, 1, x, biases + 64 * i);
    OK(value_at(x) != 2 * (2 * i + 1) * (2 * i + 1) || cudaEventQuery(event) || cudaEventDestroy(event));
  }
}

static void forks(void) {
  int count, status;
  OK(nvmlInit() || nvmlDeviceGetCount_v2(&count));
  if (!fork()) _exit(value_at(on_device(2)) != 2);
  OK(wait(&status) < 0 || status);
  float *x = on_device(3);
  if (!fork()) _exit(cudaGetDevice(&count) != 3 || step(x, NONE) != 3);
  OK(wait(&status) < 0 || status || value_at(x) != 3);
}

static void report(int status) {
  printf("status %d: %s\n", status, cudaGetErrorString(status));
  // It stays an error.
  assert(status && cudaDeviceSynchronize());
}

static void faults(void) { OK(launch(&fault, 1)), report(cudaDeviceSynchronize()); }
static void download_after(void *kernel) {
  float *x = on_device(1), *pinned;
  OK(cudaHostAlloc(&pinned, 4L, 0) || launch(kernel, 1));
  OK(cudaMemcpyAsync(pinned, x, 4L, DOWN, NONE));
}
static void runs_ahead(void) { download_after(&spin), OK(launch(&spin, 1)), pause(); }
static void loses_a_download(void) { download_after(&fault), report(cudaMalloc(&(void *){0}, 1L)); }
static void crashes(void) { launch(&crash, 1), report(cudaDeviceSynchronize()); }
static void spins(void) { OK(launch(&spin, 1)), report(cudaDeviceSynchronize()); }
static void overreaches(void) { OK(launch(&spin, 2000)), report(cudaMalloc(&(void *){0}, 1L)); }
// Its launch must leave though no call follows, and its child must not keep its connection open.
static void idles(void) {
  OK(launch(&spin, 1));
  if (!fork()) _exit(read(0, &(char){0}, 1));
  pause();
}
static void pauses(void) {
  float *x = on_device(20);
  puts("paused"), getchar();
  OK(step(x, NONE) || value_at(x) != 41);
}
static void transforms(void) { cufftPlan1d(); }
static void rotates(void) { cublasSrot_v2(); }
static void captures_a_copy(void) {
  void *stream, *x = on_device(0);
  OK(cudaStreamCreate(&stream) || cudaStreamBeginCapture(stream, 0));
  cudaMemcpyAsync(x, &stream, 4L, UP, stream);
}

int main(int count, char **words) {
  setvbuf(stdout, 0, _IOLBF, 0);
  static struct { int magic, version; const char *image; } wrapper = {0x466243b1, 1, IMAGE};
  void *fatbin = __cudaRegisterFatBinary(&wrapper);
#define REGISTER(name) __cudaRegisterFunction(fatbin, &name, #name, #name);
  REGISTER(scale) REGISTER(fault) REGISTER(crash) REGISTER(spin) REGISTER(absent)
  __cudaRegisterVar(fatbin, &variable, "variable", "variable");
#define SCENE(name) if (!strcmp(*words, #name)) name(), puts(#name " passed");
  while (*++words) {
    SCENE(devices) SCENE(names) SCENE(copies) SCENE(kernels) SCENE(graphs) SCENE(blas) SCENE(shapes)
    SCENE(dnn) SCENE(steps) SCENE(forks) SCENE(faults) SCENE(crashes) SCENE(spins) SCENE(overreaches)
    SCENE(idles) SCENE(pauses) SCENE(transforms) SCENE(rotates) SCENE(captures_a_copy)
    SCENE(runs_ahead) SCENE(loses_a_download)
  }
}
