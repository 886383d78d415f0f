//! A tensor's values laid out as numpy prints them.

use half::{bf16, f16};
use unicode_width::UnicodeWidthStr;

use super::{DType, Data, TensorError, TensorHandle};

/// A tensor with more elements is shown by its edges.
pub(crate) const MOST_IN_FULL: u64 = 1000;
const EDGE: usize = 3;
/// Even edges multiply with the rank. Past this many, the tensor is shown as if it were flat.
const MOST_EDGES: u64 = 8000;
const MOST_ON_REQUEST: u64 = 1_000_000;
const MOST_DECIMALS: usize = 8;
const LONGEST_STRING: usize = 60;

/// The decimal with the fewest digits that rounds to `value` in the type `dtype`.
pub(crate) fn shortest(value: f64, dtype: DType) -> f64 {
    let rounded = |digits| format!("{value:.digits$e}").parse().unwrap_or(value);
    match dtype {
        DType::FLOAT | DType::COMPLEX64 => format!("{:e}", value as f32).parse().unwrap_or(value),
        DType::HALF => {
            (0..5).map(rounded).find(|&near| f16::from_f64(near).to_f64() == value).unwrap_or(value)
        }
        DType::BFLOAT16 => {
            (0..5).map(rounded).find(|&near| bf16::from_f64(near).to_f64() == value).unwrap_or(value)
        }
        _ => value,
    }
}

/// The digits before and after the point, and the exponent if one is wanted.
fn digits(value: f64, is_scientific: bool) -> (String, String, i32) {
    let text =
        if is_scientific { format!("{value:.MOST_DECIMALS$e}") } else { format!("{value:.MOST_DECIMALS$}") };
    // Where the shortest form is short enough, it is free of binary noise.
    let exact = if is_scientific { format!("{value:e}") } else { value.to_string() };
    let text = if exact.len() < text.len() { exact } else { text };
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    (whole.into(), fraction.trim_end_matches('0').into(), exponent.parse().unwrap_or(0))
}

/// Floats in one notation, padded so that their points line up.
fn floats(values: &[f64], dtype: DType, is_signed: bool) -> Vec<String> {
    let sizes = || values.iter().map(|value| value.abs()).filter(|size| size.is_finite() && *size > 0.0);
    let least = sizes().fold(f64::INFINITY, f64::min);
    let most = sizes().fold(0.0, f64::max);
    let is_scientific = most >= 1e8 || most > 0.0 && (least < 0.9999e-4 || most / least > 1e3);
    let parts = |&value: &f64| value.is_finite().then(|| digits(shortest(value, dtype), is_scientific));
    let parts: Vec<_> = values.iter().map(parts).collect();
    let decimals = parts.iter().flatten().map(|part| part.1.len()).max().unwrap_or(0);
    let places = if parts.iter().flatten().any(|part| part.2.abs() > 99) { 4 } else { 3 };
    let text = |(value, part): (&f64, Option<(String, String, i32)>)| {
        let sign = if is_signed && (value.is_sign_positive() || value.is_nan()) { "+" } else { "" };
        match part {
            None => format!("{sign}{}", value.to_string().to_lowercase()),
            Some((whole, fraction, power)) if is_scientific => {
                format!("{sign}{whole}.{fraction:0<decimals$}e{power:+0places$}")
            }
            Some((whole, fraction, _)) => format!("{sign}{whole}.{fraction:decimals$}"),
        }
    };
    aligned(values.iter().zip(parts).map(text).collect(), 0)
}

fn aligned(cells: Vec<String>, least: usize) -> Vec<String> {
    let width = cells.iter().map(String::len).fold(least, usize::max);
    cells.into_iter().map(|cell| format!("{cell:>width$}")).collect()
}

fn quoted(bytes: &[u8], most: usize) -> String {
    let (mark, text) = match str::from_utf8(bytes) {
        Ok(text) => (
            "",
            text.chars().take(most).flat_map(char::escape_debug).collect::<String>().replace("\\\"", "\""),
        ),
        Err(_) => ("b", bytes[..bytes.len().min(most / 2)].escape_ascii().to_string()),
    };
    let is_cut =
        str::from_utf8(bytes).map_or(bytes.len() > most / 2, |text| text.chars().nth(most).is_some());
    format!("{mark}'{text}{}'", if is_cut { "..." } else { "" })
}

/// Each element as text. Numbers are padded to one width, and strings are cut at `longest`.
fn cells(data: &Data, dtype: DType, longest: usize) -> Vec<String> {
    let complex = |pairs: Vec<[f64; 2]>| {
        let part = |index: usize| {
            floats(&pairs.iter().map(|pair| pair[index]).collect::<Vec<_>>(), dtype, index == 1)
        };
        let join =
            |(re, im): (String, String)| format!("{re}{}j{}", im.trim_end(), &im[im.trim_end().len()..]);
        part(0).into_iter().zip(part(1)).map(join).collect()
    };
    let each = 0..data.len();
    match data {
        Data::Str(strings) => strings.iter().map(|string| quoted(string, longest)).collect(),
        Data::Bool(values) => {
            aligned(values.iter().map(|&value| if value { "True" } else { "False" }.into()).collect(), 5)
        }
        Data::C64(pairs) => complex(pairs.iter().map(|pair| pair.map(f64::from)).collect()),
        Data::C128(pairs) => complex(pairs.clone()),
        _ if dtype.is_float() => {
            floats(&each.filter_map(|at| data.number(dtype, at)).collect::<Vec<_>>(), dtype, false)
        }
        _ => aligned(each.filter_map(|at| Some(data.integer(at)?.to_string())).collect(), 0),
    }
}

/// The values of a tensor that are to be shown, as text.
///
/// ```
/// use tfscope::tensor::{Printed, Tensor, TensorHandle};
/// let handle = TensorHandle::new(Tensor::new([[1.0f32, -2.5], [30.0, f32::NAN]])?);
/// assert_eq!(Printed::read(&handle, false)?.lines(80), ["[[ 1.  -2.5]", " [30.   nan]]"]);
/// # Ok::<(), tfscope::tensor::TensorError>(())
/// ```
#[derive(Debug, Clone)]
pub struct Printed {
    /// How many items of each axis are shown, and whether others between them are left out.
    axes: Vec<(usize, bool)>,
    cells: Vec<String>,
}

impl Printed {
    /// Reads the edges of a large tensor, unless `all` values are wanted.
    pub fn read(tensor: &TensorHandle, all: bool) -> Result<Self, TensorError> {
        let elements = tensor.elements();
        if all && elements > MOST_ON_REQUEST {
            return Err(TensorError::Invalid(
                "over a million values are too many to print; take a slice, or use -o".into(),
            ));
        }
        let axes = |dims: &[usize]| -> Vec<_> {
            let is_cut = |size| !all && elements > MOST_IN_FULL && size > 2 * EDGE;
            dims.iter().map(|&size| if is_cut(size) { (2 * EDGE, true) } else { (size, false) }).collect()
        };
        let count = |axes: &[(usize, bool)]| {
            axes.iter().fold(1u64, |count, axis| count.saturating_mul(axis.0 as u64))
        };
        let is_flat = elements == 0 || !all && count(&axes(tensor.dims())) > MOST_EDGES;
        let dims = if is_flat { vec![elements as usize] } else { tensor.dims().to_vec() };
        let axes = axes(&dims);

        // The axes after the last one that is cut are read in one piece.
        let whole = axes.iter().rposition(|axis| axis.1).map_or(0, |last| last + 1);
        let mut starts = vec![0];
        for (&size, &(shown, is_cut)) in dims.iter().zip(&axes).take(whole) {
            let indexes = (0..shown).map(|at| if is_cut && at >= EDGE { size - shown + at } else { at });
            starts =
                starts.iter().flat_map(|start| indexes.clone().map(move |at| start * size + at)).collect();
        }
        let mut data = Data::zeros(tensor.dtype(), count(&axes))?;
        let len = count(&axes[whole..]) as usize;
        for (index, start) in starts.into_iter().enumerate() {
            data.copy_from(
                index * len,
                &tensor.read((start * len) as u64..((start + 1) * len) as u64)?,
                0,
                len,
            );
        }
        let longest = if all { usize::MAX } else { LONGEST_STRING * if elements == 1 { 5 } else { 1 } };
        Ok(Self { cells: cells(&data, tensor.dtype(), longest), axes })
    }

    /// The text, with long rows wrapped at `width`.
    pub fn lines(&self, width: usize) -> Vec<String> {
        if let ([], [scalar]) = (&self.axes[..], &self.cells[..]) {
            return vec![if scalar.ends_with('.') { format!("{scalar}0") } else { scalar.trim().into() }];
        }
        let mut page =
            Page { done: Vec::new(), line: String::new(), width: width.saturating_sub(self.axes.len()) };
        page.block(&self.axes, &self.cells, 1);
        page.break_line(1, 0);
        page.done
    }
}

struct Page {
    done: Vec<String>,
    line: String,
    width: usize,
}

impl Page {
    fn break_line(&mut self, breaks: usize, indent: usize) {
        self.done.push(std::mem::replace(&mut self.line, " ".repeat(indent)).trim_end().into());
        self.done.extend(vec![String::new(); breaks - 1]);
    }

    fn block(&mut self, axes: &[(usize, bool)], cells: &[String], indent: usize) {
        let [(shown, is_cut), inner @ ..] = axes else { return self.line.extend(cells.iter().cloned()) };
        let gap = ["...".to_owned()];
        let mut items: Vec<_> =
            cells.chunks((cells.len() / shown.max(&1)).max(1)).map(|item| (inner, item)).collect();
        if *is_cut {
            items.insert(EDGE, (&[], &gap));
        }
        self.line.push('[');
        for (index, (axes, item)) in items.into_iter().enumerate() {
            match index {
                0 => {}
                _ if !inner.is_empty() => self.break_line(inner.len(), indent),
                _ if self.line.width() + 1 + item[0].width() > self.width => self.break_line(1, indent),
                _ => self.line.push(' '),
            }
            self.block(axes, item, indent + 1);
        }
        self.line.push(']');
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::Tensor;

    fn printed(tensor: Result<Tensor, TensorError>) -> String {
        Printed::read(&TensorHandle::new(tensor.unwrap()), false).unwrap().lines(30).join("\n")
    }

    #[test]
    fn each_type_is_spelt_as_numpy_does() {
        assert_eq!(printed(Tensor::new([0.1f32, -20.0, f32::INFINITY])), "[  0.1 -20.    inf]");
        assert_eq!(printed(Tensor::new([1.5e-5f64, 1.0])), "[1.5e-05 1.0e+00]");
        assert_eq!(printed(Tensor::new([f16::from_f32(0.1)])), "[0.1]");
        assert_eq!(printed(Tensor::new([true, false])), "[ True False]");
        assert_eq!(printed(Tensor::from_vec([2], vec![[1.0f32, 2.0], [0.5, -1.5]])), "[1. +2.j  0.5-1.5j]");
        assert_eq!(
            printed(Tensor::from_vec([2], vec![b"\x1b\xc3\xa9".to_vec(), vec![0xff]])),
            r"['\u{1b}é' b'\xff']"
        );
        assert_eq!(printed(Tensor::new(3.0f32)), "3.0");
        assert_eq!(printed(Tensor::from_vec([5, 0], Vec::<i32>::new())), "[]");
    }

    #[test]
    fn large_tensors_show_their_edges_and_rows_wrap() {
        let want =
            "[[[   0    1    2 ...  597\n    598  599]]\n\n [[ 600  601  602 ... 1197\n   1198 1199]]]";
        assert_eq!(printed(Tensor::from_vec([2, 1, 600], (0..1200).collect::<Vec<i32>>())), want);
        assert_eq!(printed(Tensor::from_vec([2; 14], vec![7u8; 1 << 14])), "[7 7 7 ... 7 7 7]");
    }
}
