//! `tensor`: the values of one tensor, with statistics and a histogram.

use std::path::PathBuf;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::lookup::{self, Found};
use super::ranges::Ranges;
use crate::command::{Command, CommandError, Workspace};
use crate::report::{Cell, Report, Table, Text, Tone, byte_size, counted, thousands};
use crate::schema::format_float;
use crate::task::Task;
use crate::tensor::{
    DType, Data, Histogram, MOST_IN_FULL, Printed, Quantization, Shape, Stats, TensorError, TensorHandle,
    npy, shortest,
};

const BINS: usize = 12;
/// With fewer values, they say more than their histogram does.
const FEWEST_FOR_HISTOGRAM: u64 = 16;

/// Show a tensor's values, statistics and histogram, or write it as .npy
#[derive(Debug, Clone, Default, clap::Args)]
pub struct ShowTensor {
    /// A Const, a variable, a checkpoint key, a dumped tensor or a result such as $1, with any slice: 'w[1, :4]'
    #[arg(value_name = "TENSOR", required = true)]
    pub name: Vec<String>,
    /// Print every value, not just the edges of a large tensor
    #[arg(short, long)]
    pub all: bool,
    /// Print only the statistics
    #[arg(short, long, conflicts_with = "all")]
    pub stats: bool,
    /// Of a quantized tensor, show the stored integers, not the values that they stand for
    #[arg(long)]
    pub raw: bool,
    /// Mark and count the values in these ranges, ends included: '[0, 1]' or '[[-inf, -1], [1, inf]]'
    #[arg(short, long, value_name = "RANGES")]
    pub ranges: Option<Ranges>,
    /// Which of a tensor's several dumps, from 0
    #[arg(short, long, value_name = "N")]
    pub number: Option<usize>,
    /// Write the values to a .npy file instead of printing them
    #[arg(short, long, short_alias = 'w', value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "output")]
    pub force: bool,
}

/// What is known of one tensor.
#[derive(Debug, Clone, Serialize)]
pub struct TensorReport {
    /// Its name, with any slice.
    pub name: String,
    /// What kind of thing it is, in a few words.
    pub origin: String,
    /// Its dtype.
    pub dtype: DType,
    /// Its shape.
    pub shape: Shape,
    /// How its stored integers stand for real numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantization: Option<Quantization>,
    /// The device that the model places it on.
    pub device: String,
    /// Its size in memory, unless it holds strings.
    pub bytes: Option<u64>,
    /// What the statistics are of: `values`, `magnitudes` or `lengths`.
    pub statistics_of: &'static str,
    /// The statistics.
    #[serde(flatten)]
    pub stats: Stats,
    /// The coordinates of the first value that is NaN or infinite.
    pub first_non_finite: Option<Vec<u64>>,
    /// How many values lie in the ranges that were asked about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_ranges: Option<u64>,
    /// The finite values, counted in bins.
    pub histogram: Histogram,
    /// All the values, unless only the edges are shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Values>,
    /// The file that was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<String>,
    #[serde(skip)]
    printed: Option<Printed>,
    #[serde(skip)]
    ranges: Ranges,
}

/// A tensor that serializes as nested lists. NaN and the infinities become strings.
#[derive(Debug, Clone)]
pub struct Values(pub crate::tensor::Tensor);

impl Values {
    fn element(&self, at: usize) -> Value {
        let data = self.0.data();
        let dtype = self.0.dtype();
        let real = |value: f64| {
            if value.is_finite() { shortest(value, dtype).into() } else { Value::from(value.to_string()) }
        };
        match data {
            Data::Str(strings) => String::from_utf8_lossy(&strings[at]).into(),
            Data::Bool(values) => values[at].into(),
            Data::U64(values) => values[at].into(),
            Data::C64(pairs) => pairs[at].into_iter().map(|part| real(part.into())).collect(),
            Data::C128(pairs) => pairs[at].into_iter().map(real).collect(),
            _ if dtype.is_float() => data.number(dtype, at).map_or(Value::Null, real),
            _ => data.integer(at).map(|value| value as i64).into(),
        }
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.nested(&|at| self.element(at)).serialize(serializer)
    }
}

impl ShowTensor {
    /// Names may hold brackets, so the text is taken for a name and a slice only if it is not a name.
    fn find(&self, workspace: &Workspace) -> Result<Found, CommandError> {
        let text = self.name.join(" ");
        let find = |name: &str| {
            let found = lookup::find(workspace, name, self.number);
            if self.raw { found } else { found.map(Found::dequantized) }
        };
        let whole = find(&text);
        let (Err(CommandError::Unknown { .. }), Some(bracket)) = (&whole, text.rfind('[')) else {
            return whole;
        };
        let (name, slice) = text.split_at(bracket);
        let found = find(name.trim_end())?;
        let tensor = found.tensor.and_then(|tensor| tensor.slice(&slice.parse()?));
        Ok(Found { name: format!("{}{slice}", found.name), tensor, ..found })
    }

    fn describe(&self, found: &Found, task: &Task) -> Result<(TensorReport, TensorHandle), TensorError> {
        let tensor = found.tensor.clone()?;
        let dtype = tensor.dtype();
        let bytes = tensor.measured_bytes();
        let shows_values = !self.stats && self.output.is_none();
        let printed = shows_values.then(|| Printed::read(&tensor, self.all)).transpose()?;
        task.begin("reading", bytes.unwrap_or(0).saturating_mul(2 + u64::from(self.ranges.is_some())));
        let stats = tensor.stats(task)?;
        let report = TensorReport {
            name: found.name.clone(),
            origin: found.origin.clone(),
            dtype,
            shape: tensor.shape(),
            quantization: found.quantization.clone().and_then(Result::ok),
            device: tensor.device().into(),
            bytes,
            statistics_of: match dtype {
                DType::STRING => "lengths",
                _ if dtype.is_complex_number() => "magnitudes",
                _ => "values",
            },
            stats,
            in_ranges: self.ranges.as_ref().map(|ranges| tensor.count_within(&ranges.0, task)).transpose()?,
            ranges: self.ranges.clone().unwrap_or_default(),
            histogram: tensor.histogram(&stats, BINS, task)?,
            first_non_finite: if stats.nan + stats.inf > 0 { tensor.first_non_finite(task)? } else { None },
            values: match shows_values && (self.all || tensor.elements() <= MOST_IN_FULL) {
                true => Some(Values(tensor.to_tensor()?)),
                false => None,
            },
            written: self.output.as_ref().map(|path| path.display().to_string()),
            printed,
        };
        Ok((report, tensor))
    }
}

impl Command for ShowTensor {
    type Report = TensorReport;

    fn run(self, workspace: &mut Workspace) -> Result<TensorReport, CommandError> {
        let found = self.find(workspace)?;
        let task = workspace.task();
        self.output.iter().try_for_each(|path| workspace.check_output(path, self.force))?;
        let (report, tensor) =
            self.describe(&found, task).map_err(|error| CommandError::tensor(&found.name, error))?;
        if let Some(path) = &self.output {
            task.begin("writing", tensor.bytes().unwrap_or(0));
            workspace.write_output(path, self.force, |out| {
                match path.extension().is_some_and(|end| end == "npz") {
                    true => npy::write_npz(out, &[(report.name.clone(), tensor)]),
                    false => npy::write(out, &tensor),
                }
            })?;
        }
        Ok(report)
    }
}

impl TensorReport {
    fn is_whole_numbers(&self) -> bool {
        !self.dtype.is_float() && !self.dtype.is_complex_number()
    }

    fn write_stats(&self, out: &mut Text) {
        let Stats { min, max, mean, std, exact_range, zeros, nan, inf, .. } = self.stats;
        let figure = |out: &mut Text, tone, label: &str, text: String| {
            let gap = if out.column() > 0 { "   " } else { "" };
            out.put(Tone::Dim, format_args!("{gap}{label} ")).put(tone, text);
        };
        if self.statistics_of != "values" {
            out.put(Tone::Dim, format_args!("{}:", self.statistics_of));
        }
        let real = |value: f64| format_float(value, 6);
        let extreme = |value: f64| if self.is_whole_numbers() { value.to_string() } else { real(value) };
        let (min, max) = match exact_range {
            Some((min, max)) => (Some(min.to_string()), Some(max.to_string())),
            None => (min.map(extreme), max.map(extreme)),
        };
        for (label, text) in [("min", min), ("max", max), ("mean", mean.map(real)), ("std", std.map(real))] {
            text.into_iter().for_each(|text| figure(out, Tone::Plain, label, text));
        }
        if out.column() > 0 {
            out.end();
        }
        let share = 100.0 * zeros as f64 / self.shape.elements().unwrap_or(1) as f64;
        let share = if zeros > 0 { format!(" ({share:.1}%)") } else { String::new() };
        figure(
            out,
            Tone::Plain,
            if self.dtype == DType::STRING { "empty" } else { "zeros" },
            thousands(zeros) + &share,
        );
        for (label, count) in [("NaN", nan), ("inf", inf)].into_iter().filter(|_| !self.is_whole_numbers()) {
            figure(out, if count > 0 { Tone::Error } else { Tone::Plain }, label, thousands(count));
        }
        if let Some(place) = &self.first_non_finite {
            figure(out, Tone::Plain, "first at", format!("{place:?}"));
        }
        out.end();
    }

    fn write_histogram(&self, out: &mut Text) {
        let Histogram { start, width, counts } = &self.histogram;
        let tallest = counts.iter().copied().max().unwrap_or(1).max(1);
        let room = out.look.width.saturating_sub(48).clamp(8, 40);
        // Enough digits to tell neighbouring edges apart.
        let reach = start.abs().max(self.histogram.edge(counts.len()).abs());
        let decimals = 1.0 - width.log10().floor();
        let digits = (reach / width).log10().ceil() + 1.0;
        let edge = |bin: usize| match self.histogram.edge(bin) {
            edge if reach < 1e9 && decimals < 9.0 => format!("{edge:.*}", decimals.max(0.0) as usize),
            edge => format!("{edge:.*e}", digits.clamp(2.0, 16.0) as usize),
        };
        let row = |(bin, &count): (usize, &u64)| {
            let (low, high) = match self.histogram.edge(bin) {
                low if self.is_whole_numbers() && *width == 1.0 => (low.to_string(), String::new()),
                low if self.is_whole_numbers() => {
                    (low.to_string(), (low + width - 1.0).min(self.stats.max.unwrap_or(low)).to_string())
                }
                _ => (edge(bin), edge(bin + 1)),
            };
            let eighths = (count as f64 / tallest as f64 * 8.0 * room as f64).ceil() as usize;
            let bar = match out.look.ascii {
                true => "#".repeat(eighths.div_ceil(8)),
                false => "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8],
            };
            [
                Cell::right(Tone::Dim, low),
                Cell::new(Tone::Dim, if high.is_empty() { "" } else { "to" }),
                Cell::right(Tone::Dim, high),
                Cell::right(Tone::Plain, thousands(count)),
                Cell::new(Tone::Type, bar),
            ]
        };
        counts.iter().enumerate().map(row).collect::<Table>().write(out, 0);
    }
}

/// Writes a line of numbers, with NaN, the infinities and those in `ranges` standing out.
fn write_numbers(out: &mut Text, line: &str, ranges: &Ranges) {
    const GAPS: [char; 3] = [' ', '[', ']'];
    for piece in line.split_inclusive(GAPS) {
        let number = piece.trim_end_matches(GAPS);
        let tone = match number.parse() {
            Ok(value) if ranges.contains(value) => Tone::Warning,
            _ if number.contains("nan") || number.contains("inf") => Tone::Error,
            _ => Tone::Plain,
        };
        out.put(tone, number).plain(&piece[number.len()..]);
    }
    out.end();
}

impl Report for TensorReport {
    fn text(&self, out: &mut Text) {
        let elements = self.shape.elements().unwrap_or(0);
        out.put(Tone::Strong, &self.name).put(Tone::Type, format_args!("  {} {}", self.dtype, self.shape));
        let size = self.bytes.map_or(String::new(), |bytes| format!(", {}", byte_size(bytes)));
        out.line(Tone::Dim, format_args!("  {}, {}{size}", self.origin, counted(elements, "value")));
        if let Some(quantization) = &self.quantization {
            out.line(Tone::Dim, format_args!("quantized with {quantization}"));
        }
        for line in self.printed.iter().flat_map(|printed| printed.lines(out.look.width)).collect::<Vec<_>>()
        {
            match self.dtype {
                DType::STRING => out.line(Tone::Plain, line),
                _ => write_numbers(out, &line, &self.ranges),
            }
        }
        if elements > 1 || elements == 1 && self.printed.is_none() {
            if self.printed.is_some() {
                out.end();
            }
            self.write_stats(out);
        }
        if let Some(count) = self.in_ranges {
            out.put(Tone::Dim, "in range ")
                .line(Tone::Warning, format_args!("{} of {}", thousands(count), thousands(elements)));
        }
        match &self.written {
            Some(path) => {
                out.put(Tone::Good, "Wrote ").plain(path);
                if let Some(dtype) = npy::written_dtype(self.dtype).ok().filter(|&dtype| dtype != self.dtype)
                {
                    out.plain(format_args!(" as {dtype}, since numpy has no {}", self.dtype));
                }
                out.end();
            }
            None if self.stats.finite >= FEWEST_FOR_HISTOGRAM && self.histogram.counts.len() > 1 => {
                out.end();
                self.write_histogram(out);
            }
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::tensor::{Tensor, TensorHandle, npy};
    use crate::testing::{run, workspace};

    const GRAPH: &str = "
        w = Const() value={tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } dim { size: 3 } } float_val: [0, 1, 2, 3, -inf, 5] }}
        w/read = Identity(w) T=float
        a[b] = Const() value={tensor { dtype: DT_INT32 tensor_shape { dim { size: 20 } } int_val: [2, 2, 0] }}
        y = Neg(w) T=float";

    #[test]
    fn a_slice_has_its_own_statistics() {
        let want = "w[1, :2]  float [2]  const, 2 values, 8 B\n[  3. -inf]\n\nmin 3   max 3   mean 3   std 0\nzeros 0   NaN 0   inf 1   first at [1]\n";
        assert_eq!(run(&mut workspace(GRAPH), "pt w/read[1, :2]"), want);
        let json: serde_json::Value =
            serde_json::from_str(&run(&mut workspace(GRAPH), "tensor w --json")).unwrap();
        assert_eq!(
            (&json["mean"], &json["inf"], &json["values"][1][1]),
            (&2.2.into(), &1.into(), &"-inf".into())
        );
    }

    #[test]
    fn integers_get_a_bin_each() {
        let text = run(&mut workspace(GRAPH), "tensor a[b] -s");
        assert!(text.ends_with(&format!("\n0  18  {}\n1   0\n2   2  ████▌\n", "█".repeat(40))), "{text}");
    }

    #[test]
    fn what_has_no_value_says_why() {
        for (name, want) in [
            ("y", "'y' (Neg) has no stored value; `eval` computes one"),
            ("x[0]", "no tensor is named 'x'"),
            ("w[2]", "w[2]: index 2 is outside axis 0 of the shape [2,3]"),
            ("$1", "there is no $1: `eval` has given 0 results"),
        ] {
            assert_eq!(run(&mut workspace(GRAPH), &format!("tensor '{name}'")), format!("error: {want}"));
        }
    }

    #[test]
    fn a_result_is_written_once() {
        let folder = tempfile::tempdir().unwrap();
        let mut workspace = workspace(GRAPH);
        workspace.results.push(("y".into(), TensorHandle::new(Tensor::new([4, 5, 6]).unwrap())));
        let path = folder.path().join("y.npy");
        let line = format!("tensor '$1[::-2]' -o {}", path.display());
        assert!(run(&mut workspace, &line).contains("Wrote"));
        assert_eq!(npy::load(&path).unwrap(), Tensor::new([6, 4]).unwrap());
        assert!(run(&mut workspace, &line).contains("already exists"));
    }

    #[test]
    fn values_in_ranges_are_counted() {
        for (arguments, want) in [
            ("w -r [1,3]", "3 of 6"),
            ("w -r '[[-inf, 0], [5, inf]]'", "3 of 6"),
            ("a[b] -s -r [0,0]", "18 of 20"),
        ] {
            let text = run(&mut workspace(GRAPH), &format!("pt {arguments}"));
            assert!(text.contains(&format!("\nin range {want}\n")), "{text}");
        }
        for wrong in ["[1]", "[2,1]", "[nan,1]", "x"] {
            assert!(
                run(&mut workspace(GRAPH), &format!("pt w -r {wrong}")).contains("[LOW, HIGH]"),
                "{wrong}"
            );
        }
    }
}
