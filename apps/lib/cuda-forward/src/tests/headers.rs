//! Holds the table to the headers in the wheels that PyTorch came with.

use std::process::Command;

use xrun_testing::{Folder, succeed};

use super::{Passing, private_rows, public_rows};

/// CUDA 12's wheels lack `crt/`, which Triton has.
const FIND_HEADERS: &str = "import glob, nvidia, triton
for root in [*nvidia.__path__, triton.__path__[0] + '/backends']:
    print(*['-I' + it for it in glob.glob(root + '/*/include')], sep='\\n')";

const PRELUDE: &str = r#"
    #include <cstdio>
    #include <type_traits>
    // Their real headers need more than the wheels have.
    #define __CUDA_FP16_H__
    #define __CUDA_BF16_H__
    struct __half;
    struct __nv_bfloat16;
    #include <cuda.h>
    #include <cuda_runtime_api.h>
    #include <cublas_v2.h>
    #include <cublasLt.h>
    #include <cudnn.h>
    #if __has_include(<nvml.h>)
    #define NVML_NO_UNVERSIONED_FUNC_DEFS
    #include <nvml.h>
    #endif

    template <class T, class = void> constexpr size_t size = 0;
    template <class T> constexpr size_t size<T, std::enable_if_t<!std::is_void_v<T>, decltype(void(sizeof(T)))>> = sizeof(T);
    template <class T> void show() {
        if (std::is_pointer_v<T>) printf(" p%zu", size<std::remove_pointer_t<T>>);
        else printf(" %c%zu", std::is_floating_point_v<T> ? 'f' : 'i', sizeof(T));
    }
    template <class R, class... A> void show(R (*)(A...)) { (show<A>(), ...), puts(""); }
"#;

fn agrees(ours: Passing, theirs: &str) -> bool {
    match (ours, theirs.split_at(1).0, theirs[1..].parse::<usize>().unwrap()) {
        // A handle or a device's address.
        (Passing::Integer(8), "p", _) => true,
        // Rust gives `c_void` one byte. Such a pointer is to a scalar of any type, or to a list of bytes.
        (Passing::Pointer(1), "p", 0 | 4 | 8 | 16) => true,
        (Passing::Integer(ours), "i", size)
        | (Passing::Float(ours), "f", size)
        | (Passing::Pointer(ours), "p", size) => ours == size,
        _ => false,
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn pytorch_wheels_headers_have_the_tables_signatures() {
    let folder = Folder::empty();
    let folders = succeed(Command::new("python3").args(["-c", FIND_HEADERS]));
    let compile = |source: &str, flags: &[&str]| {
        folder.write("check.cpp", source);
        let mut compiler = Command::new("c++");
        compiler.args(["-std=c++17", "-w", "check.cpp"]).args(flags).current_dir(folder.root());
        succeed(compiler.args(folders.split_terminator('\n').filter(|it| !it.is_empty())))
    };
    // C++ has second forms of two functions, for old code.
    let declarations = compile(PRELUDE, &["-E", "-P"])
        .replace("static inline cublasStatus_t cublasGemm", "static inline cublasStatus_t oldGemm");
    let (rows, absent): (Vec<_>, Vec<_>) = (public_rows().into_iter().chain(private_rows()))
        .partition(|row| declarations.contains(&format!("{:?}(", row.call)));
    // These are another release's, or in headers that the wheels lack.
    let excused = [
        "nvml",
        "cudaProfiler",
        "cudaGetDeviceProp",
        "cudaStreamGetCapture",
        "cudaEventElapsedTime_",
    ];
    for name in absent.iter().map(|row| format!("{:?}", row.call)) {
        assert!(excused.iter().any(|it| name.starts_with(it)), "{name} is not declared");
    }

    let lines = rows.iter().map(|row| format!("show((decltype(&{:?})) 0);\n", row.call));
    compile(
        &format!("{declarations} int main() {{ {} }}", String::from_iter(lines)),
        &["-o", "check"],
    );
    let output = succeed(&mut Command::new(folder.path("check")));
    assert_eq!(output.lines().count(), rows.len());
    for (row, line) in rows.iter().zip(output.lines()) {
        let theirs = Vec::from_iter(line.split_whitespace());
        assert_eq!(row.arguments.len(), theirs.len(), "{:?}", row.call);
        for (ours, theirs) in row.arguments.iter().zip(theirs) {
            assert!(agrees(ours.passing, theirs), "{:?}: {} is {theirs}", row.call, ours.name);
        }
    }
}
