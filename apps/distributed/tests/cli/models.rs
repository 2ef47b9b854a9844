//! What is particular to each model's training.

use crate::workspace::*;

#[test]
fn the_gan_s_samples_come_nearer_to_the_data_and_are_drawn() {
    let workspace = Workspace::new();
    let distance =
        |flags| number_after(&workspace.run("", &format!("{GAN} -r {flags}")), "samples: ");
    let (before, after) = (distance("-m 1 -e 1 --rate 0"), distance("-m 32 -e 9600"));
    assert!(after < 0.6 * before, "from {before} to {after}");

    let file = std::io::Cursor::new(workspace.folder.read("gan.png"));
    let mut picture = png::Decoder::new(file).read_info().unwrap();
    assert_eq!(picture.info().size(), (8 * 28, 8 * 28));
    let mut pixels = vec![0; 64 * 28 * 28];
    picture.next_frame(&mut pixels).unwrap();
    assert!(pixels.iter().any(|&pixel| pixel < 20) && pixels.iter().any(|&pixel| pixel > 200));
}

#[test]
fn evaluations_come_at_each_multiple_of_cvfreq_and_leave_training_alone() {
    let (workspace, arguments) = (Workspace::new(), format!("{SPEECH} -n 2 -m 20 -e 145"));
    let output = workspace.run("", &format!("{arguments} -cvfreq 100"));
    let evaluations = output.lines().filter_map(|line| line.strip_prefix("Finished Evaluation ["));
    assert_eq!(evaluations.map(|rest| &rest[..2]).collect::<Vec<_>>(), ["1]", "2]"]);
    assert!(tensors(&workspace.checkpoint(".", SPEECH)) == workspace.train("", &arguments));
}

/// One stream for one epoch meets every frame once, cut at other places than evaluation cuts.
#[test]
fn state_is_carried_through_each_utterance_however_it_is_cut() {
    let workspace = Workspace::new();
    workspace.folder.remove("data/glob_0000.test.scp");
    let output = workspace.run("", &format!("{SPEECH} -m 10 --rate 0"));
    assert!(output.contains("tested on the training set"));
    let (trained, tested) =
        (number_after(&output, "[Training] loss = "), number_after(&output, "%, loss "));
    assert!((trained - tested).abs() < 3e-6, "{output}");
}

#[test]
fn cntk_s_spellings_and_the_long_ones_mean_the_same() {
    let workspace = Workspace::new();
    let short = "images -datadir=data -outputdir . -device -1 -n 2 -m 4 -e 8 -q 1 -a 4 -cvfreq 99";
    let long = "images --datadir data --outputdir . --device cpu --epochs 2 --minibatch 4 \
                --epoch-size 8 --bits 1 --quantise-after 4 --cvfreq 99 --threads 1";
    assert!(workspace.train("", short) == workspace.train("", long));
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_trains_each_network_as_the_cpu_does_and_resumes_exactly() {
    let workspace = Workspace::new();
    for (model, flags) in [
        // Rounding flips a ReLU in this net, which Adam would blow up. The last two use Adam.
        ("cifar_block_momentum -m 16 -e 32", "-b 32 --optimiser sgd"),
        ("images -m 16 -e 32", ""),
        ("gan -m 64 -e 128", ""),
        ("htk_lstm_truncated --truncation 20 -m 40 -e 80", ""),
    ] {
        let on = |device| format!("{model} -datadir data {flags} -device {device}");
        let start = weights(&workspace.train("", &format!("{} --rate 0", on("-1"))));
        let [cpu, gpu] = ["-1", "gpu"]
            .map(|device| weights(&workspace.train("", &format!("{} -n 2", on(device)))));
        // Adam magnifies the rounding of gradients near zero, so single weights prove little.
        let error = distance(&cpu, &gpu) / distance(&cpu, &start);
        assert!(error < 1e-3, "{model}: the GPU is off by {error} of how far the weights moved");

        workspace.train("", &on("gpu"));
        assert!(workspace.run("", &format!("{} -n 2", on("gpu"))).contains("resumed: "));
        assert!(weights(&tensors(&workspace.checkpoint(".", model))) == gpu, "{model}");
    }
}
