//! A folder with prepared data, and jobs that run in it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use safetensors::SafeTensors;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_xrun-distributed");
/// Launchers, to be followed by `-n RANKS`.
pub const MPIS: [&str; 2] =
    ["mpiexec.openmpi --allow-run-as-root --oversubscribe", "mpiexec.mpich"];

/// Each model at a size that takes no time.
pub const IMAGES: &str = "images -datadir data -device -1 --channels 4,4 --dense 16";
pub const SPEECH: &str =
    "htk_lstm_truncated -datadir data -device -1 --layers 2 --cells 8 --truncation 10";
pub const GAN: &str = "gan -datadir data -device -1";

pub type Tensors = BTreeMap<String, Vec<f32>>;

pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Workspace {
        let workspace = Workspace(TempDir::new().unwrap());
        workspace.run("", "prepare data");
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The launcher's words, to which the program's are yet to be added.
    pub fn command(&self, launcher: &str) -> Command {
        let mut command = Command::new("timeout");
        command.arg("300").args(launcher.split_whitespace()).current_dir(self.0.path());
        command
    }

    fn finish(&self, launcher: &str, arguments: &str) -> (Option<i32>, String) {
        let ended = self
            .command(launcher)
            .arg(PROGRAM)
            .args(arguments.split_whitespace())
            .output()
            .unwrap();
        (
            ended.status.code(),
            String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into(),
        )
    }

    #[track_caller]
    pub fn run(&self, launcher: &str, arguments: &str) -> String {
        let (status, output) = self.finish(launcher, arguments);
        assert_eq!(status, Some(0), "{launcher} {arguments}\n{output}");
        output
    }

    /// Expects an orderly failure, with each of `words` said exactly once.
    #[track_caller]
    pub fn fail(&self, launcher: &str, arguments: &str, words: &[&str]) -> String {
        let (status, output) = self.finish(launcher, arguments);
        assert!(matches!(status, Some(1 | 2)), "{status:?} from {launcher} {arguments}\n{output}");
        for words in words {
            assert_eq!(output.matches(words).count(), 1, "`{words}` from {arguments}\n{output}");
        }
        output
    }

    /// The checkpoint that a subcommand has left in `folder`.
    pub fn checkpoint(&self, folder: &str, arguments: &str) -> Vec<u8> {
        let name = arguments.split(' ').next().unwrap();
        std::fs::read(self.path(&format!("{folder}/{name}.safetensors"))).unwrap()
    }

    /// Trains afresh, and gives all that the checkpoint holds.
    #[track_caller]
    pub fn train(&self, launcher: &str, arguments: &str) -> Tensors {
        self.run(launcher, &format!("{arguments} -r"));
        tensors(&self.checkpoint(".", arguments))
    }
}

pub fn tensors(file: &[u8]) -> Tensors {
    let file = SafeTensors::deserialize(file).unwrap();
    file.iter()
        .map(|(name, view)| (name.into(), bytemuck::pod_collect_to_vec(view.data())))
        .collect()
}

/// The model's own tensors, which are those with PyTorch's names, as one vector.
pub fn weights(tensors: &Tensors) -> Vec<f32> {
    tensors
        .iter()
        .filter(|(name, _)| !name.contains('/'))
        .flat_map(|(_, values)| values.clone())
        .collect()
}

pub fn largest_difference(a: &[f32], b: &[f32]) -> f32 {
    assert!(!a.is_empty() && a.len() == b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
}

/// The number that follows the last `words` in `output`.
#[track_caller]
pub fn number_after(output: &str, words: &str) -> f64 {
    let (_, rest) = output.rsplit_once(words).unwrap_or_else(|| panic!("no `{words}` in {output}"));
    rest.split([' ', '%', ',', '}', '\n']).next().unwrap().parse().unwrap()
}
