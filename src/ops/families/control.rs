//! Sources, identities and control flow. Inference and evaluation drive the calls and loops; these
//! rows hold what a node says by itself.

use super::prelude::*;
use crate::catalog;
use crate::graph::{BodyId, Graph, Kind, Origin};
use crate::ops::Fact;
use crate::ops::call::forward_inputs;

pub static ROWS: &[Row] = &[
    op("Placeholder", placeholder),
    like("PlaceholderV2 ImmutableConst", "-> @shape"),
    op("PlaceholderWithDefault", with_default)
        .run_many(forward_inputs)
        .scratch(Scratch::SharesInputs)
        .folds(Fold::Never),
    each(
        "Identity RefIdentity IdentityN Snapshot StopGradient PreventGradient GuaranteeConst DeepCopy
         Copy CopyHost DebugGradientIdentity DebugGradientRefIdentity DebugIdentity DebugIdentityV2
         DebugIdentityV3 Print Exit RefExit NextIteration RefNextIteration _Retval",
        identity,
    )
    .run_many(forward_inputs)
    .splits(Split::Unread)
    .scratch(Scratch::SharesInputs)
    .folds(Fold::Never),
    like("NoOp ControlTrigger PrintV2", "->").run_many(|_| Ok(Vec::new())),
    like("Assert", "->").run_many(assert).folds(Fold::Never),
    op("EnsureShape", |site| {
        let stated = site.attrs.shape("shape")?;
        stated.rank().map(|rank| dims::ranked(site.shape(0), rank)).transpose()?;
        dims::merge(site.shape(0), &stated)
    })
    .run_many(forward_inputs)
    .scratch(Scratch::SharesInputs),
    like("CheckNumerics CheckNumericsV2", "A -> A").run(check_numerics).folds(Fold::Never),
    like("LoopCond", "[] -> []").run_many(forward_inputs).scratch(Scratch::SharesInputs).folds(Fold::Never),
    each("Enter RefEnter", enter).run_many(forward_inputs).scratch(Scratch::SharesInputs).folds(Fold::Never),
    each("Switch RefSwitch _SwitchN", switch)
        .run_many(run_switch)
        .scratch(Scratch::SharesInputs)
        .folds(Fold::Never),
    each("Merge RefMerge", merge),
    each("If StatelessIf Case StatelessCase", stated_shapes),
    each("While StatelessWhile", |site| match site.attrs.shapes("output_shapes")?.is_empty() {
        true if !site.is_precise() => {
            identity(site).map(|()| site.outputs.iter_mut().for_each(|out| out.value = None))
        }
        _ => stated_shapes(site),
    }),
    like("FakeParam", "~ -> @shape").run_many(fake_param),
    like("ToBool", "-> []"),
];

/// The functions that a node runs, and how.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Callees {
    Call(BodyId),
    /// The first input picks one, and the others are its arguments. An `If` lists its then branch first.
    Branches(Vec<BodyId>),
    Loop {
        condition: BodyId,
        body: BodyId,
    },
}

impl Callees {
    /// `None` unless it is one of those ops and its functions all exist.
    pub fn of(graph: &Graph, kind: Kind) -> Option<Self> {
        let find = |name: &str| Some(graph.function(name)?.id());
        let attr = |name| find(&kind.attrs().func(name).ok()?.name);
        Some(match (kind.origin(), kind.class().call()?) {
            (Origin::Function(body), _) => Self::Call(body),
            (_, catalog::Call::Direct) => Self::Call(attr("f")?),
            (_, catalog::Call::If) => Self::Branches(vec![attr("then_branch")?, attr("else_branch")?]),
            (_, catalog::Call::Case) => {
                let branches = &kind.attrs().list("branches").ok()?.func;
                Self::Branches(branches.iter().map(|branch| find(&branch.name)).collect::<Option<_>>()?)
            }
            (_, catalog::Call::While) => Self::Loop { condition: attr("cond")?, body: attr("body")? },
        })
    }
}

fn placeholder(site: &Site) -> Res<Shape> {
    const LAST_WITHOUT_SCALARS: i32 = 21;
    if let Some(crate::proto::attr_value::Value::Shape(proto)) =
        site.attrs.get("shape").and_then(|attr| attr.value.as_ref())
    {
        dims::check_shape(proto)?;
    }
    let stated = site.attrs.shape("shape")?;
    Ok(if site.producer <= LAST_WITHOUT_SCALARS && stated.rank() == Some(0) {
        Shape::UNKNOWN
    } else {
        stated
    })
}

fn with_default(site: &Site) -> Res<Shape> {
    let stated = site.attrs.shape("shape")?;
    dims::merge(site.shape(0), &stated)?;
    Ok(stated)
}

fn identity(site: &mut Site) -> Res<()> {
    if site.op.starts_with("Debug") && !site.op.contains("Gradient") {
        site.beyond_importer()?;
    }
    let is_constant = site.is_precise() || matches!(site.op, "Identity" | "StopGradient" | "Snapshot");
    for index in 0..site.outputs.len() {
        site.forward(index, index);
        site.outputs[index].value.take_if(|_| !is_constant);
    }
    Ok(())
}

fn enter(site: &mut Site) -> Res<()> {
    site.forward(0, 0);
    if !site.is_precise() {
        site.outputs[0].value = None;
        if site.op == "Enter" && !site.flag("is_constant") {
            site.set(0, Shape::UNKNOWN);
        }
    }
    Ok(())
}

fn switch(site: &mut Site) -> Res<()> {
    site.ranked::<0>(1)?;
    let is_precise = site.is_precise();
    for index in 0..site.outputs.len() {
        site.forward(0, index);
        site.outputs[index].value.take_if(|_| !is_precise);
    }
    Ok(())
}

fn run_switch(call: &mut Call) -> Res<Vec<Value>> {
    let mut outputs = vec![Value::Dead; call.outputs.len()];
    let taken = moves::checked(call.scalar(1)?, outputs.len()).unwrap_or(outputs.len().saturating_sub(1));
    if let Some(output) = outputs.get_mut(taken) {
        *output = call.take(0);
    }
    Ok(outputs)
}

fn merge(site: &mut Site) -> Res<()> {
    let either = site.inputs.iter().copied().cloned().reduce(|a, b| a.either(&b)).unwrap_or_default();
    let dtype = site.outputs[0].dtype;
    site.outputs[0] =
        if site.is_precise() && either.dtype == dtype { either } else { Fact::new(dtype, either.shape) };
    site.set(1, Shape::scalar());
    Ok(())
}

fn stated_shapes(site: &mut Site) -> Res<()> {
    let stated = site.attrs.shapes("output_shapes")?;
    let given = stated.len();
    let needed = site.outputs.len();
    ensure_imports!(
        given == 0 || given == needed,
        "`output_shapes` must be the same length as num outputs ({given} vs. {needed}"
    );
    site.set_from(0, stated);
    Ok(())
}

/// Fills the place of a value that only the other branch makes, and that nothing will read.
fn fake_param(call: &mut Call) -> Res<Vec<Value>> {
    let dims =
        call.outputs[0].shape.dims().unwrap_or_default().iter().map(|dim| dim.known().unwrap_or(0) as usize);
    Ok(vec![match call.dtype() {
        DType::VARIANT | DType::RESOURCE => crate::ops::value::List::default().into(),
        dtype => zeros(dtype, dims.collect())?.into(),
    }])
}

fn assert(call: &mut Call) -> Res<Vec<Value>> {
    if call.scalar::<i64>(0)? != 0 {
        return Ok(Vec::new());
    }
    let shown = |tensor: &Tensor| match tensor.as_slice::<Vec<u8>>() {
        Some([text]) => String::from_utf8_lossy(text).into_owned(),
        _ => crate::schema::summarize_tensor(&crate::tensor::TensorHandle::new(tensor.clone())),
    };
    let data: Vec<_> = call.tensors(1..call.inputs.len())?.into_iter().map(shown).collect();
    Err(invalid(format!("assertion failed: [{}]", data.join("] ["))))
}

fn check_numerics(call: &mut Call) -> Res<Tensor> {
    let all = call.numbers::<f64>(0)?;
    let found = match (all.iter().any(|x| x.is_infinite()), all.iter().any(|x| x.is_nan())) {
        (false, false) => return call.tensor(0).cloned(),
        (true, true) => "Inf and NaN",
        (true, false) => "Inf",
        (false, true) => "NaN",
    };
    Err(invalid(format!("{} : Tensor had {found} values", call.attrs.str("message")?)))
}
