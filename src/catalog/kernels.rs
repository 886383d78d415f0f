//! The kernels that TensorFlow registers for each op, from `assets/kernels.txt`.

use std::sync::LazyLock;

use crate::tensor::DType;

static TABLE: &str = include_str!("../../assets/kernels.txt");

/// Each op with the text of its kernels, sorted by op.
static OPS: LazyLock<Vec<(&str, &str)>> =
    LazyLock::new(|| TABLE.lines().skip(1).filter_map(|line| line.split_once(' ')).collect());

/// What a kernel runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Device {
    Cpu,
    Gpu,
    /// XLA compiles it for a CPU.
    Xla,
}

/// One registration of an op.
#[derive(Debug)]
pub(crate) struct Kernel {
    pub device: Device,
    /// Each attr that it constrains, with the values that it allows. Dtypes and bools are numbers.
    pub constraints: Vec<(&'static str, Vec<&'static str>)>,
}

/// The full version of the release that the kernels are from.
pub(crate) fn kernels_release() -> &'static str {
    TABLE.lines().next().unwrap_or_default()
}

/// The kernels of an op.
pub(crate) fn kernels(op: &str) -> Vec<Kernel> {
    let Ok(index) = OPS.binary_search_by_key(&op, |entry| entry.0) else { return Vec::new() };
    OPS[index].1.split('|').map(parse).collect()
}

/// Whether XLA has a kernel for an op with `attr` set to this dtype.
pub(crate) fn has_xla_kernel(op: &str, attr: &str, dtype: DType) -> bool {
    let allows = |(name, allowed): &(&str, Vec<&str>)| {
        *name != attr || allowed.iter().any(|number| number.parse() == Ok(dtype.0))
    };
    kernels(op).iter().any(|kernel| kernel.device == Device::Xla && kernel.constraints.iter().all(allows))
}

fn parse(text: &'static str) -> Kernel {
    let mut words = text.split(' ');
    let device = match words.next() {
        Some("GPU") => Device::Gpu,
        Some("XLA") => Device::Xla,
        _ => Device::Cpu,
    };
    let constraints = words.filter_map(|word| word.split_once('='));
    Kernel { device, constraints: constraints.map(|(attr, all)| (attr, all.split(',').collect())).collect() }
}
