//! Conversion between units of one kind: `ms` and `s`, `MiB` and `GB`, `MB/s` and `GB/s`.

const PREFIXES: [(&str, f64); 16] = [
    ("", 1.0),
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("n", 1e-9),
    ("u", 1e-6),
    ("\u{b5}", 1e-6),
    ("\u{3bc}", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("K", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
];

/// `value`, given in `from`, in the unit `to`; `None` if they measure different things.
pub fn convert(value: f64, from: &str, to: &str) -> Option<f64> {
    if from == to {
        return Some(value);
    }
    if let (Some((from, per_from)), Some((to, per_to))) = (from.split_once('/'), to.split_once('/'))
    {
        return convert(convert(value, from, to)?, per_to, per_from);
    }
    let (from_size, to_size) = readings(from).find_map(|(kind, size)| {
        readings(to).find(|(other, _)| *other == kind).map(|(_, to_size)| (size, to_size))
    })?;
    Some(value * from_size / to_size)
}

/// Every way to read a unit as a base unit and a size in that.
fn readings(unit: &str) -> impl Iterator<Item = (&str, f64)> {
    PREFIXES.iter().filter_map(move |&(prefix, size)| match unit.strip_prefix(prefix)? {
        "" => None,
        "s" | "sec" | "secs" | "second" | "seconds" => Some(("s", size)),
        "min" | "mins" | "minute" | "minutes" => Some(("s", size * 60.0)),
        "h" | "hour" | "hours" => Some(("s", size * 3600.0)),
        "B" | "byte" | "bytes" => Some(("B", size)),
        "bit" | "bits" => Some(("B", size / 8.0)),
        base => Some((base, size)),
    })
}
