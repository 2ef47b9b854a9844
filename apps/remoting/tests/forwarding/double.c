// Stands in for all of NVIDIA's libraries behind a server. It has two GPUs, whose memory is the
// server's own. It knows a few kernels by name, and every other does nothing. Its matrices are 1 by 1.
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef int64_t Word;
#define NOTHING(name) int name() { return 0; }
#define MAKES(name) int name(void **made) { *made = calloc(64, sizeof(Word)); return 0; }
#define FREES(name) int name(void *made) { free(made); return 0; }
#define GIVES(name, type, value) int name(type *result) { *result = value; return 0; }

enum { INVALID = 1, OUT_OF_MEMORY = 2, NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700 };
static const size_t MEMORY = 80UL << 30;
static int device, fault, spinning;

// Devices.
NOTHING(cuInit) NOTHING(nvmlInit_v2)
GIVES(cuDeviceGetCount, int, 2) GIVES(cudaGetDevice, int, device)
GIVES(cudaDriverGetVersion, int, 13000) GIVES(cudaRuntimeGetVersion, int, 13000)
GIVES(cuDriverGetVersion, int, 13000)
size_t cublasLtGetVersion(void) { return 130100; }
size_t cudnnGetVersion(void) { return 91900; }
size_t cudnnGetCudartVersion(void) { return 13000; }
int cudnnGetProperty(int which, int *value) { *value = (int[]){9, 19, 0}[which]; return 0; }
int cudaSetDevice(int chosen) { device = chosen; return 0; }
int cuDeviceGetName(char *name, int size, int which) { snprintf(name, size, "Double %d", which); return 0; }
int cuDeviceGetUuid_v2(char *uuid, int which) { memset(uuid, 0xa0 + which, 16); return 0; }
int cudaDeviceGetStreamPriorityRange(int *least, int *most) { *least = 0, *most = -5; return 0; }

// An H100's, at the offsets of each release's cudaDeviceProp.
static int properties(char *all, int which, const int *at) {
  cuDeviceGetName(all, 256, which), cuDeviceGetUuid_v2(all + 256, which);
  memcpy(all + 288, (size_t[]){MEMORY, 48 << 10}, 16), memcpy(all + 304, (int[]){65536, 32}, 8);
  memcpy(all + 320, (int[]){1024, 1024, 1024, 64, INT32_MAX, 65535, 65535}, 28);
  memcpy(all + 360, (int[]){9, 0}, 8);
  int values[] = {132, 50 << 20, 2048, 228 << 10, 65536, 227 << 10, 32};
  for (int i = 0; i < 7; i++) memcpy(all + at[i], values + i, 4);
  return 0;
}
int cudaGetDeviceProperties(char *all, int which) {
  return properties(all, which, (int[]){384, 596, 604, 624, 632, 672, 688});
}
int cudaGetDeviceProperties_v2(char *all, int which) {
  return properties(all, which, (int[]){388, 616, 624, 640, 648, 696, 712});
}
int cudaDeviceGetAttribute(int *value, int attribute) {
  static const int known[] = {[1] = 1024, [5] = INT32_MAX, [8] = 48 << 10, [10] = 32, [12] = 65536,
    [13] = 1980000, [16] = 132, [36] = 2619000, [37] = 5120, [39] = 2048, [75] = 9, [81] = 228 << 10,
    [97] = 227 << 10};
  *value = attribute <= 97 ? known[attribute] : 0;
  return 0;
}
int cuDeviceGetAttribute(int *value, int attribute) { return cudaDeviceGetAttribute(value, attribute); }
const char *cudaGetErrorName(int status) { return status == OUT_OF_MEMORY ? "cudaErrorMemoryAllocation" : "other"; }
const char *cudaGetErrorString(int status) {
  return status == OUT_OF_MEMORY ? "out of memory" : status == ILLEGAL_ADDRESS ? "an illegal memory access" : "other";
}
void cudnnGetLastErrorString(char *text, size_t size) { snprintf(text, size, "no such engine"); }

int nvmlDeviceGetHandleByUUID(const char *uuid, char **gpu) { *gpu = strdup(uuid); return 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *id, char **gpu) { *gpu = strdup(id); return 0; }
int nvmlDeviceGetUUID(const char *gpu, char *uuid, unsigned size) { snprintf(uuid, size, "%s", gpu); return 0; }
int nvmlDeviceGetComputeRunningProcesses(void *gpu, unsigned *count, Word *processes) {
  unsigned room = *count;
  *count = 1;
  return room ? (processes[0] = getpid(), processes[1] = 1 << 20, 0) : 7;
}

// Memory. Each allocation follows a page that holds its size.
int cudaMalloc(char **address, size_t size) {
  if (size > MEMORY) return OUT_OF_MEMORY;
  size_t *start = mmap(0, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  *start = size, *address = (char *)start + 4096;
  return 0;
}
int cudaFree(char *address) { return address ? munmap(address - 4096, *(size_t *)(address - 4096) + 4096) : 0; }
int cudaMemGetInfo(size_t *free, size_t *total) { *free = MEMORY / 2, *total = MEMORY; return 0; }
// A copy into pinned memory lands only at the next wait, which is also when it shows a fault.
static char *pinned, *landing;
static size_t pinned_size, landing_size;
int cudaHostRegister(char *memory, size_t size) { pinned = memory, landing = malloc(pinned_size = size); return 0; }
int cudaMemcpyAsync(char *to, void *from, size_t size) {
  size_t offset = to - pinned;
  if (offset >= pinned_size) return memmove(to, from, size), fault;
  memcpy(landing + offset, from, size);
  if (offset + size > landing_size) landing_size = offset + size;
  return 0;
}
int cudaMemsetAsync(void *to, int value, size_t size) { memset(to, value, size); return fault; }
int cudaMemset(void *to, int value, size_t size) { return cudaMemsetAsync(to, value, size); }

// Kernels. One that is launched during a capture runs when the graph does; only the last is kept.
typedef struct { char *name; int attributes[16]; } Kernel;
typedef struct { int count; float factor; char unused[3000]; int last; } Scaling;
typedef struct { float *x; Scaling by; } Launch;
static Launch *graph;
static void *capturing;
static int variable = 7;

int cuLibraryLoadData(const char **library, const char *image) { *library = image; return 0; }
int cuLibraryGetKernel(Kernel **kernel, const char *image, const char *name) {
  // The tests' own images are text, which lists their kernels.
  if (*image == '#' && !strstr(image, name)) return NOT_FOUND;
  *kernel = malloc(sizeof **kernel), **kernel = (Kernel){strdup(name), {1024, 0, 0, 0, 32, 90, 90}};
  return 0;
}
int cuKernelGetFunction(Kernel **function, Kernel *kernel) { *function = kernel; return 0; }
int cuLibraryGetGlobal(int **address, size_t *size) { *address = &variable, *size = sizeof variable; return 0; }
int cuKernelGetParamInfo(Kernel *kernel, size_t index, size_t *offset, size_t *size) {
  if (strcmp(kernel->name, "scale") || index > 2) return INVALID;
  *offset = 8 * index, *size = (size_t[]){1, sizeof(float *), sizeof(Scaling)}[index];
  return 0;
}
int cuFuncGetAttribute(int *value, int which, Kernel *kernel) { *value = kernel->attributes[which]; return 0; }
int cuFuncSetAttribute(Kernel *kernel, int which, int value) {
  return value > 227 << 10 ? INVALID : (kernel->attributes[which] = value, 0);
}
int cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks) { *blocks = 4; return 0; }
NOTHING(cuLibraryUnload) NOTHING(cuFuncSetCacheConfig) NOTHING(cuTensorMapEncodeTiled)

int cudaGraphLaunch(Launch *launch) {
  for (int i = 0; i < launch->by.count; i++) launch->x[i] = launch->x[i] * launch->by.factor + launch->by.last;
  return 0;
}
int cuLaunchKernel(Kernel *kernel, int blocks, int b, int c, int threads, int y, int z, int shared, void *stream, void **arguments) {
  if (threads > 1024) return INVALID;
  if (!strcmp(kernel->name, "fault")) fault = ILLEGAL_ADDRESS;
  if (!strcmp(kernel->name, "crash")) raise(SIGKILL);
  if (!strcmp(kernel->name, "spin")) spinning = 1, fprintf(stderr, "spinning in %d\n", getpid());
  if (strcmp(kernel->name, "scale")) return 0;
  Launch launch = {*(float **)arguments[1], *(Scaling *)arguments[2]};
  // The test can then tell that the shape and the first argument arrived.
  launch.by.last += *(char *)arguments[0] + blocks * b * c * threads * y * z + shared;
  return capturing && stream == capturing ? (*graph = launch, 0) : cudaGraphLaunch(&launch);
}
// Each attribute counts as that much more shared memory.
int cuLaunchKernelEx(int *config, Kernel *kernel, void **arguments) {
  int shared = config[6], *attributes = ((int **)config)[5];
  for (int i = 0; i < config[12]; i++) shared += attributes[18 * i] * attributes[18 * i + 2];
  return cuLaunchKernel(kernel, config[0], config[1], config[2], config[3], config[4], config[5], shared, ((void **)config)[4], arguments);
}

// Streams, events and graphs.
MAKES(cudaStreamCreate) MAKES(cudaEventCreate) MAKES(cudaEventCreateWithFlags)
FREES(cudaStreamDestroy) FREES(cudaEventDestroy) FREES(cudaGraphDestroy) FREES(cudaGraphExecDestroy)
NOTHING(cudaEventRecord) NOTHING(cudaEventRecordWithFlags) NOTHING(cudaStreamWaitEvent)
GIVES(cudaEventElapsedTime, float, 1.5)
int cudaStreamCreateWithPriority(int **stream, int flags, int priority) {
  cudaStreamCreate((void **)stream), **stream = priority;
  return 0;
}
int cudaStreamGetPriority(int *stream, int *priority) { *priority = stream ? *stream : 0; return 0; }
int cudaDeviceSynchronize(void) {
  while (spinning) pause();
  if (landing_size) memcpy(pinned, landing, landing_size), landing_size = 0;
  return fault;
}
int cudaStreamSynchronize(void *stream) { return capturing && stream == capturing ? 900 : cudaDeviceSynchronize(); }
int cudaEventSynchronize(void) { return cudaDeviceSynchronize(); }
int cudaEventQuery(void) { return spinning ? NOT_READY : fault; }
int cudaStreamQuery(void) { return cudaEventQuery(); }
int cudaStreamBeginCapture(void *stream) { capturing = stream, graph = calloc(1, sizeof *graph); return 0; }
int cudaStreamEndCapture(void *stream, Launch **made) { capturing = 0, *made = graph; return 0; }
int cudaStreamIsCapturing(void *stream, int *status) { *status = capturing && stream == capturing; return 0; }
int cudaStreamGetCaptureInfo(void *stream, int *status, Word *id) {
  if (id) *id = (Word)graph;
  return cudaStreamIsCapturing(stream, status);
}
int cudaStreamGetCaptureInfo_v2(void *stream, int *status, Word *id) { return cudaStreamGetCaptureInfo(stream, status, id); }
int cudaGraphGetNodes(void *graph, void *nodes, size_t *count) { *count = 1; return 0; }
int cudaGraphInstantiateWithFlags(Launch **executable, Launch *graph) {
  *executable = malloc(sizeof *graph), **executable = *graph;
  return 0;
}

// cuBLAS. A handle holds its math and pointer modes, and a descriptor its attributes.
MAKES(cublasCreate_v2) MAKES(cublasLtMatmulDescCreate) MAKES(cublasLtMatmulPreferenceCreate)
FREES(cublasDestroy_v2) FREES(cublasLtMatmulDescDestroy) FREES(cublasLtMatmulPreferenceDestroy)
FREES(cublasLtMatrixLayoutDestroy)
NOTHING(cublasSetStream_v2) NOTHING(cublasSetWorkspace_v2) NOTHING(cublasGemmEx) NOTHING(cublasSgemmEx)
NOTHING(cublasGemmStridedBatchedEx) NOTHING(cublasSgemmStridedBatched) NOTHING(cublasSgemv_v2)
NOTHING(cublasLtMatrixLayoutSetAttribute) NOTHING(cublasLtMatmulPreferenceSetAttribute)
int cublasSetMathMode(int *handle, int mode) { handle[0] = mode; return 0; }
int cublasGetMathMode(int *handle, int *mode) { *mode = handle[0]; return 0; }
int cublasSetPointerMode_v2(int *handle, int mode) { handle[1] = mode; return 0; }
int cublasGetPointerMode_v2(int *handle, int *mode) { *mode = handle[1]; return 0; }
int cublasSgemm_v2(void *handle, int ta, int tb, int m, int n, int k, float *alpha, float *a, int lda, float *b, int ldb, float *beta, float *c) {
  if (m < 0) return 7;
  if (m * n * k == 1) *c = *alpha * *a * *b + *beta * *c;
  return 0;
}
int cublasSdot_v2(void *handle, int n, float *x, int incx, float *y, int incy, float *result) { *result = *x * *y; return 0; }
int cublasLtMatrixLayoutCreate(Word **layout, int type, Word rows) { *layout = malloc(sizeof rows), **layout = rows; return 0; }
int cublasLtMatmulDescSetAttribute(Word *matmul, int attribute, void *value, size_t size) {
  matmul[attribute] = 0, memcpy(matmul + attribute, value, size);
  return 0;
}
enum { BIAS = 8 };
// Its algorithm tells of the rows and of the bias's alignment.
int cublasLtMatmulAlgoGetHeuristic(void *handle, Word *matmul, Word *a, void *b, void *c, void *d, void *preference, int wanted, Word *results, int *found) {
  results[0] = *a, results[1] = matmul[BIAS] % 16, *found = 1;
  return 0;
}
int cublasLtMatmul(void *handle, Word *matmul, float *alpha, float *a, Word *rows, float *b, void *bl, float *beta, float *c, void *cl, float *d, void *dl, Word *algorithm) {
  if (algorithm && algorithm[0] != *rows) return 7;
  if (*rows == 1) *d = *alpha * *a * *b + *beta * *c + (matmul[BIAS] ? *(float *)matmul[BIAS] : 0);
  return 0;
}

// cuDNN's descriptors. A tensor's holds its rank and then its sizes.
MAKES(cudnnCreate) MAKES(cudnnCreateTensorDescriptor) MAKES(cudnnCreateDropoutDescriptor)
MAKES(cudnnCreateRNNDescriptor) MAKES(cudnnCreateRNNDataDescriptor)
FREES(cudnnDestroy) FREES(cudnnDestroyTensorDescriptor) FREES(cudnnDestroyDropoutDescriptor)
FREES(cudnnDestroyRNNDescriptor) FREES(cudnnDestroyRNNDataDescriptor)
NOTHING(cudnnSetStream) NOTHING(cudnnSetRNNDataDescriptor) NOTHING(cudnnRestoreDropoutDescriptor)
NOTHING(cudnnBatchNormalizationForwardInference) NOTHING(cudnnBatchNormalizationForwardTrainingEx)
NOTHING(cudnnBatchNormalizationBackwardEx) NOTHING(cudnnGetBatchNormalizationBackwardExWorkspaceSize)
NOTHING(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize) NOTHING(cudnnGetRNNTempSpaceSizes)
NOTHING(cudnnRNNForward) NOTHING(cudnnRNNBackwardData_v8) NOTHING(cudnnRNNBackwardWeights_v8)
int cudnnSetTensorNdDescriptor(int *tensor, int type, int rank, int *sizes) {
  tensor[0] = rank, memcpy(tensor + 1, sizes, rank * sizeof *sizes);
  return 0;
}
int cudnnGetTensorNdDescriptor(int *tensor, int room, int *type, int *rank, int *sizes) {
  *rank = tensor[0], memcpy(sizes, tensor + 1, room * sizeof *sizes);
  return 0;
}
int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void *handle, int mode, int ops, void *activation, int *x, size_t *size) {
  *size = 4 * x[1];
  return 0;
}
int cudnnDropoutGetStatesSize(void *handle, size_t *size) { *size = 1024; return 0; }
// The states count how often they were seeded.
int cudnnSetDropoutDescriptor(void *dropout, void *handle, float rate, int *states) { return states && !++*states; }

// An LSTM whose layers are as wide as its input: eight matrices and then eight biases for each.
int cudnnSetRNNDescriptor_v8(int *rnn, int a, int b, int c, int d, int e, int f, int g, int h, int inputs, int cells, int projection, int layers) {
  rnn[0] = cells, rnn[1] = layers;
  return 0;
}
int cudnnGetRNNWeightSpaceSize(void *handle, int *rnn, size_t *size) { *size = 32 * rnn[1] * rnn[0] * (rnn[0] + 1); return 0; }
int cudnnGetRNNWeightParams(void *handle, int *rnn, int layer, size_t size, float *weights, int gate, int *matrix_tensor, float **matrix, int *bias_tensor, float **bias) {
  int n = rnn[0];
  if (matrix) *matrix = weights + (8 * layer + gate) * n * n, cudnnSetTensorNdDescriptor(matrix_tensor, 0, 3, (int[]){1, n, n});
  if (bias) *bias = weights + 8 * rnn[1] * n * n + (8 * layer + gate) * n, cudnnSetTensorNdDescriptor(bias_tensor, 0, 3, (int[]){1, n, 1});
  return 0;
}

// cuDNN's graph API. Every graph has one engine, with no notes and no knobs.
typedef struct { Word count, ids[64], index; float *pointers[64]; } Backend;
enum { INT64 = 3, DESCRIPTOR = 15, KNOB_CHOICES = 302, IDS = 1000, POINTERS = 1001, GLOBAL_INDEX = 1301, KNOB_INFO = 1302 };
FREES(cudnnBackendDestroyDescriptor) NOTHING(cudnnBackendFinalize)
int cudnnBackendCreateDescriptor(int type, Backend **made) { *made = calloc(1, sizeof **made); return 0; }
int cudnnBackendSetAttribute(Backend *it, int name, int type, Word count, void *list) {
  if (name == IDS) it->count = count, memcpy(it->ids, list, 8 * count);
  if (name == POINTERS) memcpy(it->pointers, list, 8 * count);
  if (name == GLOBAL_INDEX) it->index = *(Word *)list;
  return 0;
}
int cudnnBackendGetAttribute(Backend *it, int name, int type, Word room, Word *count, Word *list) {
  if (count) *count = type == INT64 || (type == DESCRIPTOR && name != KNOB_CHOICES && name != KNOB_INFO);
  if (name == GLOBAL_INDEX) *list = it->index;
  return 0;
}
// A plan with an index fails. With the ids 1001 to 1003, the third tensor is the product of the others.
int cudnnBackendExecute(void *handle, Backend *plan, Backend *pack) {
  if (plan->index) return 3000;
  if (pack->count == 3 && pack->ids[0] == 1001) *pack->pointers[2] = *pack->pointers[0] * *pack->pointers[1];
  return 0;
}
