//! A table of a model's parameters.

use std::fmt;

use crate::Module;
use crate::module::{ParamRef, Path};

/// A model's parameters as a table: their names, sizes, dtypes, devices and counts, and how many
/// are trained. Print it with `{}`.
///
/// ```
/// use tapeless::prelude::*;
///
/// let layer = Linear::<3, 2, f32, Cpu>::new(&mut Rng::new(0), Cpu)?;
/// let table = Summary::of(&layer).to_string();
/// assert!(table.ends_with("8 parameters in 32 bytes, 8 trained"));
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Summary {
    rows: Vec<Row>,
}

#[derive(Clone, Debug)]
struct Row {
    name: String,
    /// The sizes, the dtype and the device.
    kind: [String; 3],
    count: usize,
    trained: usize,
    bytes: usize,
}

impl Row {
    fn new(path: Path<'_>, ParamRef { raw, state }: ParamRef<'_>) -> Self {
        let count = raw.sizes().count();
        Self {
            name: path.to_string(),
            kind: [
                format!("{:?}", raw.sizes()),
                format!("{:?}", raw.dtype()).to_lowercase(),
                format!("{:?}", raw.device()),
            ],
            count,
            trained: if state.frozen { 0 } else { count },
            bytes: count * raw.dtype().size(),
        }
    }

    fn merge(&mut self, other: &Self) {
        for (own, other) in self.kind.iter_mut().zip(&other.kind) {
            if own != other {
                "mixed".clone_into(own);
            }
        }
        self.kind[0].clear();
        self.count += other.count;
        self.trained += other.trained;
        self.bytes += other.bytes;
    }

    fn cells(&self) -> [String; 6] {
        let [sizes, dtype, device] = self.kind.clone();
        let [count, trained] = [self.count, self.trained].map(with_commas);
        [self.name.clone(), sizes, dtype, device, count, trained]
    }
}

impl Summary {
    /// One row for each parameter of `model`.
    pub fn of(model: &(impl Module + ?Sized)) -> Self {
        let mut rows = Vec::new();
        model.visit(Path::Root, &mut |path, parameter| {
            rows.push(Row::new(path, parameter));
        });
        Self { rows }
    }

    /// Merges the rows whose names agree in their first `depth` parts. At 2, all of `blocks.7` is
    /// one row.
    #[must_use]
    pub fn depth(mut self, depth: usize) -> Self {
        for row in &mut self.rows {
            let parts: Vec<_> = row.name.split('.').take(depth).collect();
            row.name = parts.join(".");
        }
        self.rows.dedup_by(|next, merged| {
            let same = next.name == merged.name;
            if same {
                merged.merge(next);
            }
            same
        });
        self
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = ["name", "sizes", "dtype", "device", "parameters", "trained"];
        let mut lines = vec![header.map(String::from)];
        lines.extend(self.rows.iter().map(Row::cells));
        let widths = [0, 1, 2, 3, 4, 5].map(|column| {
            let widths = lines.iter().map(|line| line[column].chars().count());
            widths.max().unwrap_or(0)
        });
        let [a, b, c, d, e, g] = widths;
        for [name, sizes, dtype, device, count, trained] in &lines {
            write!(f, "{name:a$}  {sizes:b$}  {dtype:c$}  {device:d$}")?;
            writeln!(f, "  {count:>e$}  {trained:>g$}")?;
        }
        let total = |of: fn(&Row) -> usize| with_commas(self.rows.iter().map(of).sum());
        let (count, trained) = (total(|row| row.count), total(|row| row.trained));
        let bytes = total(|row| row.bytes);
        write!(f, "{count} parameters in {bytes} bytes, {trained} trained")
    }
}

fn with_commas(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", with_commas(number / 1000), number % 1000),
    }
}
