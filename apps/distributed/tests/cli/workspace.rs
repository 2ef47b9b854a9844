//! A folder with prepared data, and jobs that run in it.

use std::process::Command;

pub use xrun_testing::*;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_xrun-distributed");

/// Each model at a size that takes no time.
pub const IMAGES: &str = "images -datadir data -device -1 --channels 4,4 --dense 16";
pub const SPEECH: &str =
    "htk_lstm_truncated -datadir data -device -1 --layers 2 --cells 8 --truncation 10";
pub const GAN: &str = "gan -datadir data -device -1";

pub struct Workspace {
    pub folder: Folder,
}

impl Workspace {
    pub fn new() -> Workspace {
        let workspace = Workspace { folder: Folder::empty() };
        workspace.run("", "prepare data");
        workspace
    }

    fn job(&self, launcher: &str, arguments: &str) -> Command {
        let mut job = launch(launcher);
        job.arg(PROGRAM).args(arguments.split_whitespace()).current_dir(self.folder.root());
        job
    }

    #[track_caller]
    pub fn run(&self, launcher: &str, arguments: &str) -> String {
        succeed(&mut self.job(launcher, arguments))
    }

    /// Expects an orderly failure, with each of `words` said exactly once.
    #[track_caller]
    pub fn fail(&self, launcher: &str, arguments: &str, words: &[&str]) -> String {
        let (status, stdout, stderr) = finish(&mut self.job(launcher, arguments));
        let output = stdout + &stderr;
        assert!(matches!(status, Some(1 | 2)), "{status:?} from {launcher} {arguments}\n{output}");
        for words in words {
            assert_eq!(output.matches(words).count(), 1, "`{words}` from {arguments}\n{output}");
        }
        output
    }

    /// The checkpoint that a subcommand has left in `folder`.
    pub fn checkpoint(&self, folder: &str, arguments: &str) -> Vec<u8> {
        let name = arguments.split(' ').next().unwrap();
        self.folder.read(&format!("{folder}/{name}.safetensors"))
    }

    /// Trains afresh, and gives all that the checkpoint holds.
    #[track_caller]
    pub fn train(&self, launcher: &str, arguments: &str) -> Tensors {
        self.run(launcher, &format!("{arguments} -r"));
        tensors(&self.checkpoint(".", arguments))
    }
}

/// The model's own tensors, which are those with PyTorch's names, as one vector.
pub fn weights(tensors: &Tensors) -> Vec<f32> {
    let own = tensors.iter().filter(|(name, _)| !name.contains('/'));
    own.flat_map(|(_, values)| values.clone()).collect()
}
