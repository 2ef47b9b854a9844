use std::collections::HashSet;

use xrun_data::{Images, Utterance, cifar, htk, idx, prepare};
use xrun_testing::{Folder, distance};

use crate::checks::*;

type Example = (Vec<f32>, usize);

/// The share of `test` that lies nearest to the mean of its own class in `train`.
fn nearest_mean_accuracy(train: &[Example], test: &[Example], classes: usize) -> f32 {
    let mean = |class| {
        let members: Vec<_> = train.iter().filter(|example| example.1 == class).collect();
        assert!(!members.is_empty(), "class {class} is never seen");
        let sum = |at: usize| members.iter().map(|example| example.0[at]).sum::<f32>();
        (0..train[0].0.len()).map(|at| sum(at) / members.len() as f32).collect()
    };
    let means: Vec<Vec<f32>> = (0..classes).map(mean).collect();
    let is_right = |(values, class): &&Example| {
        let own = distance(&means[*class], values);
        means.iter().all(|mean| distance(mean, values) >= own)
    };
    test.iter().filter(is_right).count() as f32 / test.len() as f32
}

#[test]
fn prepared_images_are_the_credited_digits_and_can_be_told_apart() {
    let folder = Folder::empty();
    prepare::mnist(folder.root()).unwrap();
    prepare::cifar(folder.root()).unwrap();
    for (set, shape) in
        [(idx::read(folder.root()), [28, 28, 1]), (cifar::read(folder.root()), [32, 32, 3])]
    {
        let set = set.unwrap();
        assert_eq!([set.height, set.width, set.channels], shape);
        assert_eq!([set.train.len(), set.test.len()], [1500, 297]);
        assert!(set.description.starts_with("UCI handwritten digits (Alpaydin and Kaynak"));
        let seen: HashSet<_> = (0..1500).map(|index| set.train.image(index)).collect();
        assert!((0..297).all(|index| !seen.contains(set.test.image(index))));
        let examples = |images: &Images| -> Vec<Example> {
            let values = |index| images.image(index).iter().map(|&pixel| pixel.into()).collect();
            (0..images.len()).map(|index| (values(index), images.label(index).into())).collect()
        };
        let accuracy = nearest_mean_accuracy(&examples(&set.train), &examples(&set.test), 10);
        assert!(accuracy > 0.75, "{accuracy}");
    }
}

#[test]
fn prepared_speech_says_that_it_is_synthetic_and_is_learnable_but_not_from_one_frame() {
    let folder = Folder::empty();
    prepare::speech(folder.root()).unwrap();
    let set = htk::read(folder.root()).unwrap();
    assert_eq!(set.description, "synthetic speech from a seeded generator");
    assert!(set.train.iter().any(|spoken| spoken.frames() > 500) && set.test[0].frames() > 250);
    let examples = |split: &[Utterance]| -> Vec<Example> {
        let frames =
            split.iter().flat_map(|spoken| spoken.features().chunks(33).zip(spoken.labels()));
        frames.map(|(values, &label)| (values.into(), label as usize)).collect()
    };
    let (train, test) = (examples(&set.train), examples(&set.test));
    assert_eq!((set.dimension, set.classes, train.len(), test.len()), (33, 132, 6000, 400));
    let accuracy = nearest_mean_accuracy(&train, &test, 132);
    assert!((0.5..0.9).contains(&accuracy), "{accuracy}");
}

#[test]
fn preparing_again_or_at_once_gives_the_same_files() {
    let (once, often) = (Folder::empty(), Folder::empty());
    prepare::speech(once.root()).unwrap();
    std::thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| prepare::speech(often.root()).unwrap());
        }
    });
    prepare::speech(often.remove("state.list").root()).unwrap();
    assert_eq!(names(&once), names(&often));
    assert!(names(&once).iter().all(|name| once.read(name) == often.read(name)));
}

#[test]
fn a_set_prepared_by_another_release_is_replaced() {
    let note = "xrun prepared data, version 1\nolder speech\ncbf43926 state.list\n";
    let folder = Folder::empty();
    folder.write("state.list", "123456789").write("prepared-speech.txt", note);
    prepare::speech(folder.root()).unwrap();
    assert_eq!(htk::read(folder.root()).unwrap().classes, 132);
}

#[test]
fn a_users_own_files_are_neither_replaced_nor_hidden() {
    type Prepare = fn(&std::path::Path) -> Result<(), xrun_data::Error>;
    for (prepare, name) in [
        (prepare::speech as Prepare, "glob_0000.scp"),
        (prepare::mnist, "t10k-labels-idx1-ubyte.gz"),
        (prepare::cifar, "cifar-10-batches-bin/test_batch.bin"),
    ] {
        let folder = Folder::empty();
        refuses(folder.write(name, "mine"), prepare, "prepare into another folder");
        assert_eq!((names(&folder).len(), folder.read(name)), (1, b"mine".into()));
    }
}

#[test]
fn a_set_that_a_user_changed_is_named_by_its_folder() {
    let folder = Folder::empty();
    prepare::speech(folder.root()).unwrap();
    let description = htk::read(folder.remove("glob_0000.test.scp").root()).unwrap().description;
    let start = format!("the set in {}, partly synth", folder.root().display());
    assert!(description.starts_with(&start), "{description}");
}
