//! The calls that travel. `call.rs` numbers them, `client/stubs.rs` sends them and
//! `server/dispatch.rs` makes them, all from this table. Any change raises `wire::PROTOCOL`'s version.
//!
//! A row gives a [`Library`](crate::call::Library), a [`Class`](crate::call::Class), one or more
//! functions, and the [kind](crate::kinds) of each argument. Brackets hold a list's length.

macro_rules! table { ($generate:ident) => { $generate! {
    // The client exports these as they stand.
    exported {
        Runtime Fact cudaDriverGetVersion(version: Out<i32>);
        Runtime Fact cudaRuntimeGetVersion(version: Out<i32>);
        Runtime Fact cudaGetDeviceProperties(properties: Out<Properties13>, device: Device);
        Runtime Fact cudaGetDeviceProperties_v2(properties: Out<Properties12>, device: Device);
        Runtime Fact cudaDeviceGetAttribute(value: Out<i32>, attribute: i32, device: Device);
        Runtime Fact cudaDeviceGetPCIBusId(text: OutList<u8>[size], size: i32, device: Device);
        Runtime Fact cudaDeviceCanAccessPeer(can: Out<i32>, device: Device, peer: Device);
        Runtime Wait cudaDeviceEnablePeerAccess(peer: Device, flags: u32);
        Runtime Once cudaDeviceGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>);
        Runtime Wait cudaDeviceGetLimit(value: Out<usize>, limit: i32);
        Runtime Wait cudaDeviceSetLimit(limit: i32, value: usize);
        Runtime Wait cudaProfilerStart | cudaProfilerStop();

        Runtime Wait cudaMemGetInfo(free: Out<usize>, total: Out<usize>);
        Runtime Wait cudaMalloc(address: Allocated[size], size: usize);
        Runtime Wait cudaFree(address: Freed);
        Runtime Send cudaMemset(to: Span[size], value: i32, size: usize);
        Runtime Send cudaMemsetAsync(to: Span[size], value: i32, size: usize, stream: Ref<Stream>);
        Runtime Send cudaMemcpyPeerAsync(
            to: Span[size], to_device: Device, from: Span[size], from_device: Device, size: usize,
            stream: Ref<Stream>);

        Runtime Create cudaStreamCreate(stream: New<Stream>);
        Runtime Create cudaStreamCreateWithFlags(stream: New<Stream>, flags: u32);
        Runtime Create cudaStreamCreateWithPriority(stream: New<Stream>, flags: u32, priority: i32);
        Runtime Set cudaStreamDestroy(stream: Old<Stream>);
        Runtime Once cudaStreamGetPriority(stream: Ref<Stream>, priority: Out<i32>);
        Runtime Once cudaStreamGetFlags(stream: Ref<Stream>, flags: Out<u32>);
        Runtime Send cudaStreamWaitEvent(stream: Ref<Stream>, event: Ref<Event>, flags: u32);
        Runtime Create cudaEventCreate(event: New<Event>);
        Runtime Create cudaEventCreateWithFlags(event: New<Event>, flags: u32);
        Runtime Wait cudaEventElapsedTime | cudaEventElapsedTime_v2(
            milliseconds: Out<f32>, start: Ref<Event>, end: Ref<Event>);

        Runtime Wait cudaGraphGetNodes(graph: Ref<Graph>, nodes: Null, count: Out<usize>);
        Runtime Wait cudaGraphInstantiate | cudaGraphInstantiateWithFlags(
            executable: New<GraphExec>, graph: Ref<Graph>, flags: u64);
        Runtime Send cudaGraphLaunch(executable: Ref<GraphExec>, stream: Ref<Stream>);
        Runtime Set cudaGraphDestroy(graph: Old<Graph>);
        Runtime Set cudaGraphExecDestroy(executable: Old<GraphExec>);

        Driver Fact cuDriverGetVersion(version: Out<i32>);
        Driver Fact cuDeviceGetAttribute(value: Out<i32>, attribute: i32, device: Device);
        Driver Fact cuDeviceGetName(text: OutList<u8>[size], size: i32, device: Device);
        Driver Fact cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: Device);
        Driver Fact cuDeviceTotalMem_v2(size: Out<usize>, device: Device);
        Driver Wait cuCtxGetLimit(value: Out<usize>, limit: i32);
        Driver Wait cuCtxSetLimit(limit: i32, value: usize);
        Driver Once cuFuncGetAttribute(value: Out<i32>, attribute: i32, kernel: Kernel);
        Driver Try cuFuncSetCacheConfig(kernel: Kernel, config: i32);
        Driver Once cuOccupancyMaxActiveBlocksPerMultiprocessor(
            blocks: Out<i32>, kernel: Kernel, threads: i32, shared_bytes: usize);
        Driver Once cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            blocks: Out<i32>, kernel: Kernel, threads: i32, shared_bytes: usize, flags: u32);
        Driver Once cuTensorMapEncodeTiled(
            map: Out<TensorMap>, data_type: i32, rank: u32, address: Address, sizes: List<u64>[rank],
            strides: List<u64>[rank.saturating_sub(1)], tile: List<u32>[rank], steps: List<u32>[rank],
            interleave: i32, swizzle: i32, promotion: i32, fill: i32);

        Nvml Fact nvmlInit_v2();
        Nvml Fact nvmlSystemGetCudaDriverVersion_v2(version: Out<i32>);
        Nvml Fact nvmlDeviceGetHandleByPciBusId_v2 | nvmlDeviceGetHandleByUUID(
            name: Text, gpu: Found<Gpu>);
        Nvml Fact nvmlDeviceGetUUID | nvmlDeviceGetName(
            gpu: Ref<Gpu>, text: OutList<u8>[size], size: u32);
        Nvml Wait nvmlDeviceGetMemoryInfo(gpu: Ref<Gpu>, memory: Out<[u64; 3]>);
        Nvml Wait nvmlDeviceGetUtilizationRates(gpu: Ref<Gpu>, rates: Out<[u32; 2]>);
        Nvml Wait nvmlDeviceGetPowerUsage(gpu: Ref<Gpu>, milliwatts: Out<u32>);
        Nvml Wait nvmlDeviceGetTemperature | nvmlDeviceGetClockInfo(
            gpu: Ref<Gpu>, which: i32, value: Out<u32>);
        Nvml Wait nvmlDeviceGetComputeRunningProcesses(
            gpu: Ref<Gpu>, count: InOut<u32>,
            processes: OutList<[u64; 2]>[count.as_ref().map_or(0, |count| *count)]);

        Blas Set cublasSetStream_v2(handle: Ref<Blas>, stream: Ref<Stream>);
        Blas Set cublasSetWorkspace_v2(handle: Ref<Blas>, workspace: Address, size: usize);
        Blas Set cublasDestroy_v2(handle: Old<Blas>);
        Blas Send cublasSgemm_v2 | cublasDgemm_v2 | cublasCgemm_v2 | cublasZgemm_v2(
            handle: Ref<Blas>, transa: i32, transb: i32, m: i32, n: i32, k: i32, alpha: Alpha,
            a: Address, lda: i32, b: Address, ldb: i32, beta: Beta, c: Address, ldc: i32);
        Blas Send cublasSgemmStridedBatched | cublasDgemmStridedBatched
                | cublasCgemmStridedBatched | cublasZgemmStridedBatched(
            handle: Ref<Blas>, transa: i32, transb: i32, m: i32, n: i32, k: i32, alpha: Alpha,
            a: Address, lda: i32, stride_a: i64, b: Address, ldb: i32, stride_b: i64, beta: Beta,
            c: Address, ldc: i32, stride_c: i64, batch: i32);
        Blas Send cublasSgemmEx(
            handle: Ref<Blas>, transa: i32, transb: i32, m: i32, n: i32, k: i32, alpha: Alpha,
            a: Address, a_type: i32, lda: i32, b: Address, b_type: i32, ldb: i32, beta: Beta,
            c: Address, c_type: i32, ldc: i32);
        Blas Send cublasGemmEx(
            handle: Ref<Blas>, transa: i32, transb: i32, m: i32, n: i32, k: i32, alpha: Alpha,
            a: Address, a_type: i32, lda: i32, b: Address, b_type: i32, ldb: i32, beta: Beta,
            c: Address, c_type: i32, ldc: i32, compute_type: i32, algorithm: i32);
        Blas Send cublasGemmStridedBatchedEx(
            handle: Ref<Blas>, transa: i32, transb: i32, m: i32, n: i32, k: i32, alpha: Alpha,
            a: Address, a_type: i32, lda: i32, stride_a: i64, b: Address, b_type: i32, ldb: i32,
            stride_b: i64, beta: Beta, c: Address, c_type: i32, ldc: i32, stride_c: i64, batch: i32,
            compute_type: i32, algorithm: i32);
        Blas Send cublasSgemv_v2 | cublasDgemv_v2 | cublasCgemv_v2 | cublasZgemv_v2(
            handle: Ref<Blas>, trans: i32, m: i32, n: i32, alpha: Alpha, a: Address, lda: i32,
            x: Address, incx: i32, beta: Beta, y: Address, incy: i32);
        Blas Send cublasSdot_v2 | cublasDdot_v2 | cublasCdotu_v2 | cublasCdotc_v2
                | cublasZdotu_v2 | cublasZdotc_v2(
            handle: Ref<Blas>, n: i32, x: Address, incx: i32, y: Address, incy: i32, result: Sum);
        Blas Send cublasDotEx(
            handle: Ref<Blas>, n: i32, x: Address, x_type: i32, incx: i32, y: Address, y_type: i32,
            incy: i32, result: Sum, result_type: i32, compute_type: i32);
        Blas Send cublasStrsm_v2 | cublasDtrsm_v2 | cublasCtrsm_v2 | cublasZtrsm_v2(
            handle: Ref<Blas>, side: i32, fill: i32, trans: i32, diagonal: i32, m: i32, n: i32,
            alpha: Alpha, a: Address, lda: i32, b: Address, ldb: i32);
        Blas Send cublasStrsmBatched | cublasDtrsmBatched | cublasCtrsmBatched | cublasZtrsmBatched(
            handle: Ref<Blas>, side: i32, fill: i32, trans: i32, diagonal: i32, m: i32, n: i32,
            alpha: Alpha, a: Address, lda: i32, b: Address, ldb: i32, batch: i32);
        Blas Send cublasSgetrfBatched | cublasDgetrfBatched
                | cublasCgetrfBatched | cublasZgetrfBatched(
            handle: Ref<Blas>, n: i32, a: Address, lda: i32, pivots: Address, info: Address,
            batch: i32);
        Blas Wait cublasSgetrsBatched | cublasDgetrsBatched
                | cublasCgetrsBatched | cublasZgetrsBatched(
            handle: Ref<Blas>, trans: i32, n: i32, columns: i32, a: Address, lda: i32,
            pivots: Address, b: Address, ldb: i32, info: Out<i32>, batch: i32);

        BlasLt Wait cublasLtCreate(handle: New<BlasLt>);
        BlasLt Set cublasLtDestroy(handle: Old<BlasLt>);
        BlasLt Describe cublasLtMatmulDescCreate(
            matmul: New<Matmul>, compute_type: i32, scale_type: i32);
        BlasLt Forget cublasLtMatmulDescDestroy(matmul: Old<Matmul>);
        BlasLt Describe cublasLtMatrixLayoutCreate(
            layout: New<Layout>, data_type: i32, rows: u64, columns: u64, stride: i64);
        BlasLt Amend cublasLtMatrixLayoutSetAttribute(
            layout: This<Layout>, attribute: UpTo<8>, value: List<u8>[size], size: usize);
        BlasLt Forget cublasLtMatrixLayoutDestroy(layout: Old<Layout>);
        BlasLt Describe cublasLtMatmulPreferenceCreate(preference: New<Preference>);
        BlasLt Amend cublasLtMatmulPreferenceSetAttribute(
            preference: This<Preference>, attribute: UpTo<12>, value: List<u8>[size], size: usize);
        BlasLt Forget cublasLtMatmulPreferenceDestroy(preference: Old<Preference>);
        BlasLt Once cublasLtMatmulAlgoGetHeuristic(
            handle: Ref<BlasLt>, matmul: Ref<Matmul>, a: Ref<Layout>, b: Ref<Layout>, c: Ref<Layout>,
            d: Ref<Layout>, preference: Ref<Preference>, wanted: i32,
            results: OutList<Heuristic>[wanted], found: Out<i32>);
        BlasLt Send cublasLtMatmul(
            handle: Ref<BlasLt>, matmul: Ref<Matmul>, alpha: Alpha, a: Address, a_layout: Ref<Layout>,
            b: Address, b_layout: Ref<Layout>, beta: Beta, c: Address, c_layout: Ref<Layout>,
            d: Address, d_layout: Ref<Layout>, algorithm: In<Algorithm>, workspace: Address,
            size: usize, stream: Ref<Stream>);

        Dnn Fact cudnnGetProperty(which: i32, value: Out<i32>);
        Dnn Set cudnnDestroy(handle: Old<Dnn>);
        Dnn Describe cudnnCreateTensorDescriptor(tensor: New<Tensor>);
        Dnn Describe cudnnSetTensorNdDescriptor(
            tensor: This<Tensor>, data_type: i32, rank: i32, sizes: List<i32>[rank],
            strides: List<i32>[rank]);
        Dnn Once cudnnGetTensorNdDescriptor(
            tensor: Ref<Tensor>, room: i32, data_type: Out<i32>, rank: Out<i32>,
            sizes: OutList<i32>[room], strides: OutList<i32>[room]);
        Dnn Forget cudnnDestroyTensorDescriptor(tensor: Old<Tensor>);
        Dnn Describe cudnnCreateActivationDescriptor(activation: New<Activation>);
        Dnn Describe cudnnSetActivationDescriptor(
            activation: This<Activation>, mode: i32, nan: i32, coefficient: f64);
        Dnn Forget cudnnDestroyActivationDescriptor(activation: Old<Activation>);

        Dnn Send cudnnBatchNormalizationForwardInference(
            handle: Ref<Dnn>, mode: i32, alpha: Alpha, beta: Beta, x_tensor: Ref<Tensor>, x: Address,
            y_tensor: Ref<Tensor>, y: Address, channels: Ref<Tensor>, scale: Address, bias: Address,
            mean: Address, variance: Address, epsilon: f64);
        Dnn Once cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
            handle: Ref<Dnn>, mode: i32, ops: i32, x: Ref<Tensor>, z: Ref<Tensor>, y: Ref<Tensor>,
            channels: Ref<Tensor>, activation: Ref<Activation>, size: Out<usize>);
        Dnn Once cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
            handle: Ref<Dnn>, mode: i32, ops: i32, activation: Ref<Activation>, x: Ref<Tensor>,
            size: Out<usize>);
        Dnn Send cudnnBatchNormalizationForwardTrainingEx(
            handle: Ref<Dnn>, mode: i32, ops: i32, alpha: Alpha, beta: Beta, x_tensor: Ref<Tensor>,
            x: Address, z_tensor: Ref<Tensor>, z: Address, y_tensor: Ref<Tensor>, y: Address,
            channels: Ref<Tensor>, scale: Address, bias: Address, momentum: f64,
            running_mean: Address, running_variance: Address, epsilon: f64, mean: Address,
            inverse_deviation: Address, activation: Ref<Activation>, workspace: Address,
            workspace_size: usize, reserve: Address, reserve_size: usize);
        Dnn Once cudnnGetBatchNormalizationBackwardExWorkspaceSize(
            handle: Ref<Dnn>, mode: i32, ops: i32, x: Ref<Tensor>, y: Ref<Tensor>, dy: Ref<Tensor>,
            dz: Ref<Tensor>, dx: Ref<Tensor>, channels: Ref<Tensor>, activation: Ref<Activation>,
            size: Out<usize>);
        Dnn Send cudnnBatchNormalizationBackwardEx(
            handle: Ref<Dnn>, mode: i32, ops: i32, data_alpha: Alpha, data_beta: Beta,
            parameter_alpha: Alpha, parameter_beta: Beta, x_tensor: Ref<Tensor>, x: Address,
            y_tensor: Ref<Tensor>, y: Address, dy_tensor: Ref<Tensor>, dy: Address,
            dz_tensor: Ref<Tensor>, dz: Address, dx_tensor: Ref<Tensor>, dx: Address,
            channels: Ref<Tensor>, scale: Address, bias: Address, dscale: Address, dbias: Address,
            epsilon: f64, mean: Address, inverse_deviation: Address, activation: Ref<Activation>,
            workspace: Address, workspace_size: usize, reserve: Address, reserve_size: usize);

        Dnn Describe cudnnCreateDropoutDescriptor(dropout: New<Dropout>);
        Dnn Once cudnnDropoutGetStatesSize(handle: Ref<Dnn>, size: Out<usize>);
        Dnn Describe cudnnRestoreDropoutDescriptor(
            dropout: This<Dropout>, handle: Ref<Dnn>, rate: f32, states: Address, size: usize,
            seed: u64);
        Dnn Forget cudnnDestroyDropoutDescriptor(dropout: Old<Dropout>);
        Dnn Describe cudnnCreateRNNDescriptor(rnn: New<Rnn>);
        Dnn Describe cudnnSetRNNDescriptor_v8(
            rnn: This<Rnn>, algorithm: i32, cell: i32, bias: i32, direction: i32, input_mode: i32,
            data_type: i32, precision: i32, math: i32, inputs: i32, cells: i32, projection: i32,
            layers: i32, dropout: Ref<Dropout>, flags: u32);
        Dnn Forget cudnnDestroyRNNDescriptor(rnn: Old<Rnn>);
        Dnn Describe cudnnCreateRNNDataDescriptor(sequences: New<Sequences>);
        Dnn Describe cudnnSetRNNDataDescriptor(
            sequences: This<Sequences>, data_type: i32, layout: i32, longest: i32, batch: i32,
            width: i32, lengths: List<i32>[batch], padding: Alpha);
        Dnn Forget cudnnDestroyRNNDataDescriptor(sequences: Old<Sequences>);
        Dnn Once cudnnGetRNNWeightSpaceSize(handle: Ref<Dnn>, rnn: Ref<Rnn>, size: Out<usize>);
        Dnn Once cudnnGetRNNWeightParams(
            handle: Ref<Dnn>, rnn: Ref<Rnn>, layer: i32, size: usize, weights: Address, gate: i32,
            matrix_tensor: Filled, matrix: Out<u64>, bias_tensor: Filled, bias: Out<u64>);
        Dnn Once cudnnGetRNNTempSpaceSizes(
            handle: Ref<Dnn>, rnn: Ref<Rnn>, mode: i32, x: Ref<Sequences>, workspace: Out<usize>,
            reserve: Out<usize>);
        Dnn Send cudnnRNNForward(
            handle: Ref<Dnn>, rnn: Ref<Rnn>, mode: i32, lengths: Address, x_shape: Ref<Sequences>,
            x: Address, y_shape: Ref<Sequences>, y: Address, h_tensor: Ref<Tensor>, hx: Address,
            hy: Address, c_tensor: Ref<Tensor>, cx: Address, cy: Address, weights_size: usize,
            weights: Address, workspace_size: usize, workspace: Address, reserve_size: usize,
            reserve: Address);
        Dnn Send cudnnRNNBackwardData_v8(
            handle: Ref<Dnn>, rnn: Ref<Rnn>, lengths: Address, y_shape: Ref<Sequences>, y: Address,
            dy: Address, x_shape: Ref<Sequences>, dx: Address, h_tensor: Ref<Tensor>, hx: Address,
            dhy: Address, dhx: Address, c_tensor: Ref<Tensor>, cx: Address, dcy: Address,
            dcx: Address, weights_size: usize, weights: Address, workspace_size: usize,
            workspace: Address, reserve_size: usize, reserve: Address);
        Dnn Send cudnnRNNBackwardWeights_v8(
            handle: Ref<Dnn>, rnn: Ref<Rnn>, mode: i32, lengths: Address, x_shape: Ref<Sequences>,
            x: Address, h_tensor: Ref<Tensor>, hx: Address, y_shape: Ref<Sequences>, y: Address,
            weights_size: usize, dweights: Address, workspace_size: usize, workspace: Address,
            reserve_size: usize, reserve: Address);

        Dnn Describe cudnnCreateSpatialTransformerDescriptor(sampler: New<Sampler>);
        Dnn Describe cudnnSetSpatialTransformerNdDescriptor(
            sampler: This<Sampler>, method: i32, data_type: i32, rank: i32, sizes: List<i32>[rank]);
        Dnn Forget cudnnDestroySpatialTransformerDescriptor(sampler: Old<Sampler>);
        Dnn Send cudnnSpatialTfGridGeneratorForward | cudnnSpatialTfGridGeneratorBackward(
            handle: Ref<Dnn>, sampler: Ref<Sampler>, from: Address, to: Address);
        Dnn Send cudnnSpatialTfSamplerForward(
            handle: Ref<Dnn>, sampler: Ref<Sampler>, alpha: Alpha, x_tensor: Ref<Tensor>, x: Address,
            grid: Address, beta: Beta, y_tensor: Ref<Tensor>, y: Address);
        Dnn Send cudnnSpatialTfSamplerBackward(
            handle: Ref<Dnn>, sampler: Ref<Sampler>, alpha: Alpha, x_tensor: Ref<Tensor>, x: Address,
            beta: Beta, dx_tensor: Ref<Tensor>, dx: Address, grid_alpha: Alpha,
            dy_tensor: Ref<Tensor>, dy: Address, grid: Address, grid_beta: Beta, dgrid: Address);
    }

    // The client has more to do for these, in a function of its own.
    wrapped {
        Runtime Set cudaSetDevice(device: Device);
        Runtime Wait cudaGetDevice(device: Out<i32>);
        Runtime Wait cudaDeviceSynchronize();
        Runtime Send cudaMemcpyAsync(
            to: Span[size], from: Span[size], size: usize, direction: OnDevice, stream: Ref<Stream>);
        Runtime Wait cudaStreamSynchronize | cudaStreamQuery(stream: Ref<Stream>);
        Runtime Send cudaEventRecord(event: Ref<Event>, stream: Ref<Stream>);
        Runtime Send cudaEventRecordWithFlags(event: Ref<Event>, stream: Ref<Stream>, flags: u32);
        Runtime Wait cudaEventSynchronize | cudaEventQuery(event: Ref<Event>);
        Runtime Set cudaEventDestroy(event: Old<Event>);
        Runtime Wait cudaStreamBeginCapture(stream: Ref<Stream>, mode: i32);
        Runtime Wait cudaStreamEndCapture(stream: Ref<Stream>, graph: New<Graph>);
        Runtime Wait cudaStreamIsCapturing(stream: Ref<Stream>, status: Out<i32>);
        Runtime Wait cudaStreamGetCaptureInfo(
            stream: Ref<Stream>, status: Out<i32>, id: Out<u64>, graph: Null, nodes: Null,
            edges: Null, count: Out<usize>);
        Runtime Wait cudaStreamGetCaptureInfo_v2(
            stream: Ref<Stream>, status: Out<i32>, id: Out<u64>, graph: Null, nodes: Null,
            count: Out<usize>);
        Driver Try cuFuncSetAttribute(kernel: Kernel, attribute: i32, value: i32);

        Blas Wait cublasCreate_v2(handle: New<Blas>);
        Blas Try cublasSetMathMode | cublasSetPointerMode_v2(handle: Ref<Blas>, mode: i32);
        Blas Wait cublasGetMathMode | cublasGetPointerMode_v2(handle: Ref<Blas>, mode: Out<i32>);
        BlasLt Amend cublasLtMatmulDescSetAttribute(
            matmul: This<Matmul>, attribute: UpTo<37>, value: List<u8>[size], size: usize);

        Dnn Wait cudnnCreate(handle: New<Dnn>);
        Dnn Set cudnnSetStream(handle: Ref<Dnn>, stream: Ref<Stream>);
        Dnn Describe cudnnSetDropoutDescriptor(
            dropout: This<Dropout>, handle: Ref<Dnn>, rate: f32, states: Address, size: usize,
            seed: u64);
        Dnn Create cudnnBackendCreateDescriptor(which: i32, descriptor: New<Backend>);
        Dnn Wait cudnnBackendFinalize(descriptor: This<Backend>);
        Dnn Set cudnnBackendDestroyDescriptor(descriptor: Old<Backend>);
    }

    // Messages of our own, each with the server's function for it.
    messages {
        Runtime ChooseRelease => libraries::choose_release;
        Runtime Ping => session::ping;
        Runtime Explain => libraries::explain;
        Runtime Version => libraries::version;
        Runtime Upload => copies::upload;
        Runtime Download => copies::download;
        Driver AppendImage => kernels::append_image;
        Driver LoadModule => kernels::load_module;
        Driver UnloadModule => kernels::unload_module;
        Driver FindKernel => kernels::find_kernel;
        Driver FindVariable => kernels::find_variable;
        Driver Launch => kernels::launch;
        Dnn SetAttribute => backend::set_attribute;
        Dnn GetAttribute => backend::get_attribute;
        Dnn Execute => backend::execute;
    }

    // What those functions call, and no client can. They return a status unless they say otherwise.
    private {
        Runtime cudaGetErrorString(status: i32) -> *const c_char;
        Runtime cudaGetErrorName(status: i32) -> *const c_char;
        Driver cuInit(flags: u32);
        Driver cuDeviceGetCount(count: *mut i32);
        Driver cuLibraryLoadData(
            library: *mut u64, image: *const c_void, jit_options: u64, jit_values: u64,
            jit_count: u32, options: u64, values: u64, count: u32);
        Driver cuLibraryUnload(library: u64);
        Driver cuLibraryGetKernel(kernel: *mut u64, library: u64, name: *const c_char);
        Driver cuLibraryGetGlobal(
            address: *mut u64, size: *mut usize, library: u64, name: *const c_char);
        Driver cuKernelGetFunction(function: *mut u64, kernel: u64);
        Driver cuKernelGetParamInfo(kernel: u64, index: usize, offset: *mut usize, size: *mut usize);
        Driver cuLaunchKernel(
            function: u64, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32,
            block_z: u32, shared_bytes: u32, stream: u64, arguments: *const u64, extra: u64);
        Driver cuLaunchKernelEx(
            config: *const LaunchConfig, function: u64, arguments: *const u64, extra: u64);
        Nvml nvmlErrorString(status: i32) -> *const c_char;
        BlasLt cublasLtGetVersion() -> usize;
        Dnn cudnnGetVersion() -> usize;
        Dnn cudnnGetCudartVersion() -> usize;
        Dnn cudnnGetLastErrorString(text: *mut u8, size: usize) -> ();
        Dnn cudnnBackendSetAttribute(
            descriptor: u64, name: i32, element: i32, count: i64, elements: *const c_void);
        Dnn cudnnBackendGetAttribute(
            descriptor: u64, name: i32, element: i32, room: i64, count: *mut i64,
            elements: *mut c_void);
        Dnn cudnnBackendExecute(handle: u64, plan: u64, pack: u64);
        Runtime cudaHostRegister(memory: *mut c_void, size: usize, flags: u32);
    }
} } }

/// Expands to `generate!(Class function(arguments))` for each function of a group of rows.
macro_rules! each_row {
    ($generate:ident { $($_library:ident $class:ident $($name:ident)|+ ($($argument:tt)*);)* }) => {
        $(each_row!($generate $class [$($name)+] ($($argument)*));)*
    };
    ($generate:ident $class:ident [$($name:ident)+] $arguments:tt) => {
        $($generate!($class $name $arguments);)+
    };
}
