//! Weights and caches that are stored in 16 bits.

use xrun_engine::{AttentionSettings, Axis, DType, Engine, Graph, Init, Options, Rewrites};

use crate::oracle::{Open, step};
use crate::random_networks::relative_error;

on_each_device!(
    first_values_and_written_ones_are_rounded_to_the_type,
    a_decoder_with_16_bit_weights_and_caches_casts_neither,
);

fn first_values_and_written_ones_are_rounded_to_the_type(open: Open) {
    let graph = Graph::new();
    let types = [DType::F32, DType::F16, DType::Bf16, DType::I32, DType::U8];
    for dtype in types {
        graph.typed_variable(&format!("{dtype:?}"), dtype, &[3], Init::Fill(200.3));
        graph.typed_variable(&format!("{dtype:?}.list"), dtype, &[1], Init::Values(vec![200.3]));
    }
    let mut engine = step(open, &graph, Rewrites::ALL);
    for (dtype, rounded) in types.into_iter().zip([200.3, 200.25, 200.0, 200.0, 200.0]) {
        let name = format!("{dtype:?}");
        assert_eq!(engine.read_floats(&name).unwrap(), [rounded; 3]);
        assert_eq!(engine.read_floats(&format!("{name}.list")).unwrap(), [rounded]);
        engine.write_floats(&name, &[1.0, 200.3, 3.0]).unwrap();
        assert_eq!(engine.read_floats(&name).unwrap(), [1.0, rounded, 3.0]);
        let refusal = engine.write_floats(&name, &[1.0]).unwrap_err();
        assert_eq!(refusal.to_string(), format!("variable `{name}` has 3 elements, not 1"));
    }
}

/// The scores after five tokens, and the most elements that a map reads.
fn decode(open: Open, computed: DType, stored: DType) -> (Vec<f32>, usize) {
    let graph = Graph::mixed(computed);
    let weight =
        |name, shape: &[usize]| graph.typed_variable(name, stored, shape, Init::Uniform(0.5));
    let (table, at) = (weight("table", &[50, 32]), graph.variable("at", &[1], Init::Fill(0.0)));
    let x = table.gather(at * 7.0).reshape(&[1, 1, 32]);
    let all = x.linear(weight("qkv", &[64, 32])) + weight("bias", &[64]);
    let [keys, values] = [("keys", 32), ("values", 48)].map(|(name, start)| {
        weight(name, &[1, 20, 16]).scatter(at, all.narrow(Axis::CHANNEL, start..start + 16))
    });
    let mut settings = AttentionSettings::new(4);
    (settings.key_heads, settings.limits) = (2, Some(at + 1.0));
    let y = x + all.narrow(Axis::CHANNEL, 0..32).attend_with([keys, values], settings);
    graph.output("scores", y.linear(table));
    at.assign(at + 1.0);

    let mut engine = Engine::new(open(), 0);
    let mut options = Options::default();
    options.rewrites.rounded_weights = false;
    let step = engine.compile(&graph, &options).unwrap();
    (0..4).for_each(|_| engine.run(step).unwrap());
    let spans = engine.timeline(step).unwrap();
    let maps = spans.iter().filter(|span| span.kernel.kind() == "element-wise");
    let largest = maps.map(|span| span.kernel.outputs[0].elements()).max().unwrap();
    (engine.read("scores").unwrap(), largest)
}

fn a_decoder_with_16_bit_weights_and_caches_casts_neither(open: Open) {
    let (exact, _) = decode(open, DType::F32, DType::F32);
    for (dtype, allowed) in [(DType::F16, 2e-3), (DType::Bf16, 2e-2)] {
        let ((typed, largest), (cast, table)) =
            (decode(open, dtype, dtype), decode(open, dtype, DType::F32));
        assert!(largest <= 64 && table >= 50 * 32, "{largest} and {table}");
        let (widened, _) = decode(open, DType::F32, dtype);
        let errors = [typed, cast, widened].map(|scores| relative_error(&scores, &exact));
        assert!(errors.iter().all(|&error| error > 0.0 && error < allowed), "{errors:?}");
    }
}
