//! Variables of both kinds, and the optimizers that update them. A run's writes last only for that run.

use std::sync::Arc;

use super::elementwise::sum;
use super::prelude::*;
use crate::format::Part;
use crate::ops::Resource;
use crate::tensor::TensorHandle;

pub static ROWS: &[Row] = &[
    like("VariableV2 TemporaryVariable", "-> @shape"),
    // The first version could not tell a scalar from a shape that was left out.
    op("Variable", |site| {
        Some(site.attrs.shape("shape")?).filter(|shape| shape.rank() != Some(0)).ok_or(Fault::Unknown)
    }),
    each("VarHandleOp", |site| {
        site.set_handle(0, [(site.attrs.dtype("dtype")?, site.attrs.shape("shape")?)]);
        Ok(())
    }),
    op("ReadVariableOp", |site| held(site, "dtype"))
        .run_many(|call| Ok(vec![call.take(0).read()?]))
        .scratch(Scratch::SharesInputs),
    each("VariableShape", |site| {
        match site.input(0).held_shape().dims() {
            Some(dims) if site.is_precise() => site.set_vector(0, dims),
            dims => site.set(0, shape([dims.map(|dims| dims.len() as i64).into()])),
        }
        Ok(())
    })
    .run_many(crate::ops::call::as_inferred),
    like("VarIsInitializedOp IsVariableInitialized", "-> []")
        .run(|call| Ok(Tensor::new(call.take(0).read().is_ok())?)),
    op("Assign", |site| match site.flag("validate_shape") {
        true => dims::merge(site.shape(0), site.shape(1)),
        false => Ok(site.shape(1).clone()),
    })
    .run_many(assign),
    like("AssignAdd AssignSub", "A A -> A").run_many(assign),
    op("AssignVariableOp AssignAddVariableOp AssignSubVariableOp", |site| {
        dims::merge(&held(site, "dtype")?, site.shape(1))
    })
    .run_many(assign),
    each("RestoreV2", |site| {
        site.set_from(0, site.input(2).held.iter().flat_map(|parts| parts.iter().map(|part| part.1.clone())));
        Ok(())
    }),
    each("_Arg", |site| {
        site.beyond_importer()?;
        if let (Ok(dtypes), Ok(shapes)) =
            (site.attrs.dtypes("_handle_dtypes"), site.attrs.shapes("_handle_shapes"))
        {
            site.set_handle(0, dtypes.into_iter().zip(shapes));
        }
        Ok(())
    }),
    like("DisableCopyOnRead", "->").run_many(|_| Ok(Vec::new())),
    like("CountUpTo", "[] -> []"),
    like("ResourceCountUpTo", "-> []"),
    like("ScatterUpdate ScatterAdd ScatterSub ScatterMul ScatterDiv ScatterMin ScatterMax", "A -> A"),
    like(
        "DestroyTemporaryVariable ScatterNdUpdate ScatterNdAdd ScatterNdSub SparseApplyAdadelta
         SparseApplyAdagrad SparseApplyAdagradV2 SparseApplyAdagradDA SparseApplyCenteredRMSProp
         SparseApplyFtrl SparseApplyFtrlV2 SparseApplyMomentum SparseApplyProximalAdagrad
         SparseApplyProximalGradientDescent SparseApplyRMSProp",
        "A -> A",
    ),
    op("ApplyGradientDescent ResourceApplyGradientDescent", |site| update(site, "vsv")),
    op("ApplyProximalGradientDescent ResourceApplyProximalGradientDescent", |site| update(site, "vsssv")),
    op("ApplyMomentum ResourceApplyMomentum ResourceApplyKerasMomentum", |site| update(site, "vvsvs")),
    op("ApplyAdagrad ResourceApplyAdagrad", |site| update(site, "vvsv")),
    op("ApplyAdagradV2 ResourceApplyAdagradV2", |site| update(site, "vvssv")),
    op("ApplyProximalAdagrad ResourceApplyProximalAdagrad", |site| update(site, "vvsssv")),
    op("ApplyAdagradDA ResourceApplyAdagradDA", |site| update(site, "vvvvssss")),
    op("ApplyAdadelta ResourceApplyAdadelta", |site| update(site, "vvvsssv")),
    op("ApplyAdam ResourceApplyAdam", |site| update(site, "vvvssssssv")),
    op("ResourceApplyAdamWithAmsgrad", |site| update(site, "vvvvssssssv")),
    op("ApplyAdaMax ResourceApplyAdaMax", |site| update(site, "vvvsssssv")),
    op("ApplyRMSProp ResourceApplyRMSProp", |site| update(site, "vvvssssv")),
    op("ApplyCenteredRMSProp ResourceApplyCenteredRMSProp", |site| update(site, "vvvvssssv")),
    op("ApplyFtrl ResourceApplyFtrl ApplyFtrlV2 ResourceApplyFtrlV2", |site| update(site, "vvvvssss")),
    op("ApplyAddSign ResourceApplyAddSign ApplyPowerSign ResourceApplyPowerSign", |site| {
        update(site, "vvssssv")
    }),
];

/// The shape of the variable behind the first input, which must have the dtype that `attr` gives.
fn held(site: &Site, attr: &str) -> Res<Shape> {
    let wanted = site.attrs.dtype(attr)?;
    let (dtype, shape) = site.input(0).held.as_ref().and_then(|held| held.first()).ok_or(Fault::Unknown)?;
    ensure_imports!(
        *dtype == wanted,
        "Trying to read variable with wrong dtype. Expected {dtype} got {wanted}"
    );
    Ok(shape.clone())
}

/// `roles` has a `v` for each input that is shaped like the variable, and an `s` for each scalar.
fn update(site: &Site, roles: &str) -> Res<Shape> {
    // The importer holds the gradient against a resource variable for only two optimizers.
    let is_held = matches!(site.op, "ResourceApplyGradientDescent" | "ResourceApplyProximalAdagrad");
    let skips_gradient = !site.is_precise() && site.op.starts_with("Resource") && !is_held;
    roles.bytes().enumerate().try_fold(Shape::UNKNOWN, |so_far, (index, role)| {
        match (role, site.input(index)) {
            (b's', _) => site.ranked::<0>(index).map(|_| so_far),
            (_, gradient) if gradient.dtype != DType::RESOURCE && skips_gradient => Ok(so_far),
            (_, handle) if handle.dtype == DType::RESOURCE => dims::merge(&so_far, &handle.held_shape()),
            (_, input) => dims::merge(&so_far, &input.shape),
        }
    })
}

fn assign(call: &mut Call) -> Res<Vec<Value>> {
    let variable = call.take(0);
    let mut value = call.take(1);
    if call.op.starts_with("AssignAdd") || call.op.starts_with("AssignSub") {
        let mut change = value.tensor()?.clone();
        if call.op.starts_with("AssignSub") {
            change = with_number!(change.dtype(), T => {
                let negated = view::<T>(&change)?.iter().map(|&x| T::ZERO.minus(x)).collect();
                narrow(negated, change.dtype(), change.dims().to_vec())?
            });
        }
        value = sum(&[variable.clone().read()?.tensor()?, &change])?.into();
    }
    ensure_runs!(!matches!(value, Value::Resource(_)), "a variable cannot hold a handle");
    match &mut *variable.resource()? {
        Resource::Variable(_, held) => {
            call.machine.held = (call.machine.held + value.bytes()).saturating_sub(held.bytes());
            *held = value;
        }
        _ => return Err(invalid("its first input is not a variable")),
    }
    Ok(vec![variable; call.outputs.len()])
}

/// The shapes of the parts of saved tensors that a vector of slice specs names, if it is one.
pub(crate) fn slice_shapes(specs: &TensorHandle) -> Option<Arc<[(DType, Shape)]>> {
    const MOST_SPECS: usize = 1 << 14;
    if specs.dtype() != DType::STRING || !matches!(specs.dims(), [..=MOST_SPECS]) {
        return None;
    }
    let part = |spec: &Vec<u8>| {
        if spec.is_empty() {
            return Some((DType::INVALID, Shape::UNKNOWN));
        }
        let (whole, part) = Part::parse(str::from_utf8(spec).ok()?)?;
        let sizes: Vec<_> = part.within(&whole.sizes()?)?.iter().map(ExactSizeIterator::len).collect();
        Some((DType::INVALID, Shape::known(&sizes)))
    };
    specs.to_tensor().ok()?.as_slice()?.iter().map(part).collect()
}
