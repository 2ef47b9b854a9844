//! Graphs, compiled and run through the engine's public interface.

/// Makes a test for each back end out of each function over a way to open one.
macro_rules! on_each_device {
    ($($test:ident),+ $(,)?) => {
        mod cpu {
            $(#[test]
            fn $test() {
                super::$test(&|| Box::new(xrun_engine::cpu::Cpu::new()));
            })+
        }

        mod cuda {
            $(#[test]
            #[ignore = "needs a CUDA GPU"]
            fn $test() {
                // Holding the context keeps it from being made again for each engine.
                let _context = xrun_engine::cuda::Cuda::open(0).unwrap();
                super::$test(&|| Box::new(xrun_engine::cuda::Cuda::open(0).unwrap()));
            })+
        }
    };
}

mod attention;
mod axes;
mod batch_sums;
mod embeddings;
mod functions;
mod integers;
mod mistakes;
mod networks;
mod noise;
mod oracle;
mod padding;
mod precision;
mod random_networks;
mod recurrences;
mod rotary;
mod simplified;
mod sliding;
mod steps;
mod thin_layers;
mod typed_variables;
mod updates;
mod variables;
mod whole_numbers;
