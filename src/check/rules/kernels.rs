//! Whether TensorFlow has a kernel for each node.

use super::{Context, Rule};
use crate::catalog::{Device, Dialect, Kernel, Platform, kernels, kernels_release};
use crate::diagnostic::{Blocked, Finding};
use crate::graph::{Kind, Origin};
use crate::proto::attr_value::Value;
use crate::schema::Attrs;
use crate::sort::SharedSort;

pub(super) const RULES: &[&Rule] = &[&NO_KERNEL, &NOT_ON_CPU, &WRONG_PLATFORM];

const NO_KERNEL: Rule = Rule::error(
    "no-kernel",
    "No kernel takes an op with these dtypes",
    "An op's definition allows more dtypes than its kernels implement, so the graph builds and saves, and fails when a \
     session is created or the function is called. Cast to a dtype that has a kernel. Kernels are those of the newest \
     release, so with an older `--target` this is a warning, as it is where neither loading nor a signature reaches it.",
);

const NOT_ON_CPU: Rule = Rule::warning(
    "not-on-cpu",
    "An op needs a GPU or a TPU",
    "The op has kernels only for an accelerator, as cuDNN's recurrent layers do. Or its data has the channels first, which \
     a CPU takes only with oneDNN, and that is off on many processors. Export the model again on a machine with no GPU, \
     with the channels last.",
);

const WRONG_PLATFORM: Rule = Rule::error(
    "wrong-platform",
    "A compiled module was made for another platform",
    "JAX's exports hold StableHLO that was lowered for the platforms that they list, and run on no other. Export it again \
     with `native_serialization_platforms` set to include `cpu`.",
);

/// Whether a kernel's constraints allow these attrs.
pub(in crate::check) fn takes(kernel: &Kernel, attrs: Attrs) -> bool {
    kernel.constraints.iter().all(|(attr, allowed)| {
        let allows = |number: i64| allowed.iter().any(|text| text.parse() == Ok(number));
        match attrs.get(attr).and_then(|attr| attr.value.as_ref()) {
            Some(Value::Type(dtype)) => allows((*dtype).into()),
            Some(Value::I(number)) => allows(*number),
            Some(Value::B(holds)) => allows((*holds).into()),
            Some(Value::S(text)) => allowed.iter().any(|allowed| allowed.as_bytes() == text),
            Some(Value::List(list)) => list.r#type.iter().all(|&dtype| allows(dtype.into())),
            _ => true,
        }
    })
}

/// `T=DT_HALF`, for the attrs that kernels choose by.
pub(in crate::check) fn chosen_by(kernels: &[Kernel], kind: Kind) -> String {
    let mut attrs: Vec<_> =
        kernels.iter().flat_map(|kernel| &kernel.constraints).map(|(attr, _)| *attr).collect();
    attrs.shared_sort();
    attrs.dedup();
    let shown: Vec<_> =
        attrs.iter().filter_map(|attr| Some(format!("{attr}={}", kind.attr_summary(attr)?))).collect();
    shown.join(", ")
}

pub(super) fn check(cx: &mut Context) {
    let graph = cx.graph;
    if cx.is_runtime_made || (!cx.model.format.is_for_tensorflow && cx.options.target.is_none()) {
        return;
    }
    let by_op: Vec<_> = graph.ops().iter().map(|op| kernels(&op.name)).collect();
    let is_for_tpu = graph.ops().iter().any(|op| op.traits.platform == Platform::Tpu);
    let judge = |kind: Kind| {
        let is_sound = !cx.attr_faults.contains_key(&kind.id().index()) || kind.signature().is_some();
        let is_built_in = kind.origin() == Origin::BuiltIn && kind.traits().dialect == Dialect::TensorFlow;
        judge_kind(kind, &by_op[kind.op_id().index()], is_for_tpu)
            .filter(|_| is_sound && is_built_in && cx.op(kind).is_some())
    };
    let findings: foldhash::HashMap<_, _> =
        graph.kinds().filter_map(|kind| Some((kind.id(), judge(kind)?))).collect();
    if findings.is_empty() {
        return;
    }
    let is_compiled = super::xla::compiled_bodies(graph);
    let has_other_kernels = cx.release.full_version() != kernels_release();
    for node in graph.nodes() {
        let Some(finding) = findings.get(&node.kind().id()) else { continue };
        let (body, is_run) = (node.body(), cx.runs().is_run(node.id()));
        let is_wrong_platform = finding.code == WRONG_PLATFORM.code;
        if cx.has_error(node.id())
            || !cx.reach.is_reached(body.id())
            || (is_compiled[body.id().index()] && !is_wrong_platform)
        {
            continue;
        }
        let finding = finding.clone().warning_if(has_other_kernels && !is_wrong_platform);
        if finding.code == NOT_ON_CPU.code {
            let matters = is_run || body.name().is_none() || !cx.is_loadable();
            cx.report(node.id(), finding.blocking_only(matters.then_some(Blocked::Cpu)));
        } else if cx.is_loadable() && body.name().is_none() && !is_run && !is_wrong_platform {
            // A session places every node of the top level, whether or not it will run.
            cx.report(node.id(), finding.blocking_only(Blocked::Serving));
        } else {
            cx.report_run(node.id(), finding);
        }
    }
}

fn judge_kind(kind: Kind, kernels: &[Kernel], is_for_tpu: bool) -> Option<Finding> {
    let (op, traits) = (kind.op(), kind.traits());
    if traits.platform == Platform::Listed {
        let platforms = &kind.attrs().list("platforms").ok()?.s;
        let listed: Vec<_> = platforms.iter().map(|name| String::from_utf8_lossy(name)).collect();
        let message = format!(
            "The current platform CPU is not among the platforms required by the module: [{}]",
            listed.join(", ")
        );
        let is_elsewhere = !listed.is_empty() && !listed.iter().any(|name| name.eq_ignore_ascii_case("cpu"));
        return is_elsewhere.then(|| WRONG_PLATFORM.finding(message).about(listed.join(", ")));
    }
    let has = |device| kernels.iter().any(|kernel| kernel.device == device && takes(kernel, kind.attrs()));
    if has(Device::Cpu) {
        let layout = kind
            .traits()
            .category
            .needs_channels_last()
            .then(|| kind.attrs().str("data_format").ok())
            .flatten();
        let layout = layout.filter(|layout| layout.starts_with("NC"))?;
        let finding = NOT_ON_CPU
            .finding(format!("{op} has its channels first ({layout}), which a CPU takes only with oneDNN"));
        return Some(finding.about(layout).help("build the model with data_format='channels_last'"));
    }
    // A label picks a kernel that some library registers.
    if kind.attrs().own("_kernel").is_some() {
        return None;
    }
    let with = Some(chosen_by(kernels, kind)).filter(|with| !with.is_empty());
    let with = with.map_or(String::new(), |with| format!(" with {with}"));
    let source = format!("by the kernels that TensorFlow {} registers", kernels_release());
    Some(if has(Device::Gpu) {
        NOT_ON_CPU.finding(format!("{op}{with} has a kernel only for a GPU")).about(op).cause(source)
    } else if traits.platform == Platform::Tpu || (is_for_tpu && has(Device::Xla)) {
        NOT_ON_CPU.finding(format!("{op} runs only on a TPU")).about("TPU")
    } else {
        let cause = format!("it has no kernel{with} for a CPU or a GPU, {source}");
        let finding = NO_KERNEL.finding(format!("No OpKernel was registered to support Op '{op}'{with}"));
        let finding = finding.about(format!("{op}{with}")).cause(cause);
        if has(Device::Xla) {
            finding.help("XLA has one: use jit_compile=True, or cast first")
        } else {
            finding
        }
    })
}

#[cfg(test)]
mod tests {
    use crate::check::{Consumer, codes, served_model, verdict};

    #[test]
    fn a_missing_kernel_is_an_error_where_it_is_reached() {
        let input = "x = Placeholder() dtype=half";
        let reached = format!("{input}\n y = Mod(x, x) T=half");
        assert_eq!(verdict(served_model(&reached, ""), None), ["error no-kernel"]);
        let aside = || served_model(&format!("{input}\n y = Neg(x) T=half\n z = Mod(x, x) T=half"), "");
        assert_eq!(verdict(aside(), None), ["warning no-kernel"]);
        assert_eq!(verdict(aside(), Some(Consumer::Serving)), ["error no-kernel"]);
        assert_eq!(
            codes(&reached, None),
            ["warning no-kernel: No OpKernel was registered to support Op 'Mod' with T=DT_HALF"]
        );
    }

    #[test]
    fn what_needs_an_accelerator_is_a_warning() {
        let pool = "MaxPool(x) T=float ksize=(1,1,2,2) strides=(1,1,2,2) padding='VALID' data_format='NCHW'";
        let judge =
            |y: &str| verdict(served_model(&format!("x = Placeholder() dtype=float\n y = {y}"), ""), None);
        assert_eq!(judge(pool), ["warning not-on-cpu"]);
        assert_eq!(judge("DepthToSpace(x) T=float block_size=2 data_format='NCHW'"), ["warning not-on-cpu"]);
        let module = |platform| {
            format!(
                "XlaCallModule(x) Tin=(float) Tout=(float) Sout=([]) version=9 module='' platforms=('{platform}')"
            )
        };
        assert_eq!(judge(&module("CUDA")), ["error wrong-platform"]);
        assert!(judge(&module("CPU")).is_empty());
    }
}
