//! Holds every back end to a plain f64 statement of each operation, and to the rules of `Device`.

/// Makes a test for each back end out of each function over a device.
macro_rules! on_each_device {
    ($($test:ident),+ $(,)?) => {
        mod cpu {
            $(#[test]
            fn $test() {
                super::$test(&mut xrun_engine::cpu::Cpu::new());
            })+
        }

        mod cuda {
            $(#[test]
            #[ignore = "needs a CUDA GPU"]
            fn $test() -> xrun_engine::device::Result<()> {
                super::$test(&mut xrun_engine::cuda::Cuda::open(0)?);
                Ok(())
            })+
        }
    };
}

mod case;
mod conv_by_matmul;
mod cpu_only;
mod depthwise;
mod halves;
mod invalid;
mod maps;
mod matmuls;
mod reference;
mod simple_ops;
mod streams;
mod tiles;
mod windows;
