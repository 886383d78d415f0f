//! Seeded tests that put every op of the table through made-up attrs and inputs.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use super::fact::Element;
use super::*;
use crate::proto::attr_value::{ListValue, Value as Attr};
use crate::proto::op_def::AttrDef;
use crate::proto::{AttrValue, NodeDef, OpDef};
use crate::schema::{Attrs, Release, Signature};
use crate::task::Task;
use crate::tensor::{DType, Dim, Shape, Tensor};

const SEEDS: u64 = 250;

fn definition(op: &str) -> Option<&'static OpDef> {
    Release::all().rev().find_map(|release| release.op(op)).map(|def| &**def)
}

/// Draws attrs and tensors. When `is_wild`, some of them make no sense at all.
struct Generator {
    random: Rng,
    is_wild: bool,
}

impl Generator {
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())].clone()
    }

    fn int(&mut self) -> i64 {
        match self.is_wild && self.random.u8(..6) == 0 {
            true => self.pick(&[i64::MIN, i64::MAX, i32::MAX.into(), i32::MIN.into(), -7, 300]),
            false => self.pick(&[0, 0, 1, 1, 1, 2, 2, -1]),
        }
    }

    fn dims(&mut self) -> Vec<usize> {
        let sizes: &[usize] = if self.is_wild { &[0, 1, 2, 2, 3] } else { &[2, 2, 2, 2, 2, 1, 4] };
        (0..self.pick(&[0, 0, 1, 1, 2, 2, 3, 4, 4, 5])).map(|_| self.pick(sizes)).collect()
    }

    fn attr(&mut self, op: &str, attr: &AttrDef) -> Option<AttrValue> {
        let allowed = attr.allowed_values.as_ref().and_then(AttrValue::list).cloned().unwrap_or_default();
        let plain = [
            DType::FLOAT,
            DType::INT32,
            DType::INT64,
            DType::HALF,
            DType::QUINT8,
            DType::STRING,
            DType::BOOL,
        ];
        let mut dtypes: Vec<_> = plain
            .into_iter()
            .filter(|dtype| allowed.r#type.is_empty() || allowed.r#type.contains(&dtype.0))
            .collect();
        if dtypes.is_empty() || self.is_wild && self.random.u8(..8) == 0 {
            dtypes = plain.to_vec();
        }
        Some(match attr.r#type.as_str() {
            "type" => self.pick(&dtypes).into(),
            "list(type)" => (&[self.pick(&dtypes); 2][..]).into(),
            "bool" => self.random.bool().into(),
            _ if attr.default_value.is_some() && self.random.bool() => return None,
            "int" if attr.has_minimum && !self.is_wild => attr.minimum.max(2).into(),
            "int" => self.int().into(),
            "float" => self.pick(&[0.5, 1.0, 0.0, f32::NAN]).into(),
            "shape" => (&Shape::known(&self.dims())).into(),
            "string" if attr.name == "equation" => {
                self.pick(&["ab,bc->ac", "...a,a->...", "aa->a", "a->aa", "ab,cd->", "é"]).into()
            }
            "string" if !allowed.s.is_empty() => Attr::S(self.pick(&allowed.s)).into(),
            "string" => "text".into(),
            "list(int)" => {
                let mut list = vec![1; if op.contains("3D") { 5 } else { 4 }];
                list[2] = self.int();
                list.truncate(if self.random.u8(..8) == 0 { self.random.usize(..3) } else { 5 });
                (&list[..]).into()
            }
            _ => ListValue::default().into(),
        })
    }

    fn tensor(&mut self, dtype: DType, dims: Vec<usize>) -> Option<Tensor> {
        let values: Vec<_> = (0..dims.iter().product()).map(|_: usize| self.int()).collect();
        match dtype {
            DType::STRING => {
                Tensor::from_vec(dims, values.iter().map(|value| value.to_string().into_bytes()).collect())
                    .ok()
            }
            _ => number::narrow(values, dtype, dims).ok(),
        }
    }

    /// A fact that a tensor fits, with some of what could be known left out.
    fn blur(&mut self, tensor: &Tensor) -> Fact {
        let mut fact = Fact::of(tensor);
        match self.random.u8(..8) {
            0 => fact = Fact::new(fact.dtype, Shape::UNKNOWN),
            1 | 2 => {
                fact = Fact::new(
                    fact.dtype,
                    tensor.dims().iter().map(|&size| self.random.bool().then_some(size as i64)).collect(),
                )
            }
            3 => {
                fact.value = fact.value.map(|all| {
                    all.iter()
                        .map(|&value| if self.random.bool() { value } else { Element::Unknown })
                        .collect()
                })
            }
            4 | 5 => {
                let name =
                    |element: &Element| element.int().map_or(*element, |value| self.name_for(value).into());
                let is_index = matches!(fact.dtype, DType::INT32 | DType::INT64);
                if is_index && fact.value.is_some() {
                    fact.value = fact.value.map(|all| all.iter().map(name).collect());
                } else {
                    fact = Fact::new(
                        fact.dtype,
                        tensor.dims().iter().map(|&size| self.name_for(size as i64)).collect(),
                    );
                }
            }
            _ => {}
        }
        fact
    }

    /// The number, or a name that ends in it.
    fn name_for(&mut self, size: i64) -> Dim {
        match self.pick(&["", "a", "b"]) {
            letter @ ("a" | "b") if (1..1000).contains(&size) => Dim::named(0, &format!("{letter}{size}")),
            _ => Dim::Known(size),
        }
    }

    /// A made-up node with its signature and inputs.
    fn node(&mut self, def: &OpDef) -> Option<(NodeDef, Signature, Vec<Tensor>)> {
        let attr = def
            .attr
            .iter()
            .filter_map(|attr| Some((attr.name.clone(), self.attr(&def.name, attr)?)))
            .collect();
        let node = NodeDef { attr, ..NodeDef::default() };
        let attrs = Attrs::new(&node, Some(def));
        let signature =
            Signature::resolve(def, attrs).ok().filter(|signature| signature.inputs.len() < 40)?;
        let usual = self.dims();
        let input = |dtype: DType| {
            let dims = match self.random.u8(..5) {
                0 | 1 => usual.clone(),
                2 => vec![usual.len()],
                3 => self.pick(&[vec![], vec![], vec![2], vec![usual.len(), 2]]),
                _ => self.dims(),
            };
            self.tensor(if dtype.base().width().is_some() { dtype.base() } else { DType::STRING }, dims)
        };
        let inputs: Vec<_> = signature.inputs.dtypes().map(input).collect::<Option<_>>()?;
        Some((node, signature, inputs))
    }

    /// Infers and runs one made-up node, and tells whether it ran.
    fn case(&mut self, row: &Row, def: &OpDef) -> Option<()> {
        let (node, signature, inputs) = self.node(def)?;
        let attrs = Attrs::new(&node, Some(def));
        let facts: Vec<_> = inputs.iter().map(|input| self.blur(input)).collect();
        let facts: Vec<_> = facts.iter().collect();
        let mut outputs = Vec::new();
        fits_signature(&signature, facts.len()).then_some(())?;
        let site = Site::new(&def.name, attrs, &signature, &facts, &mut outputs);
        let _ = Rules::of(&def.name, View::Importer)
            .infer(&mut Site { view: View::Importer, ..site }, &signature);
        let mut site = Site::new(&def.name, attrs, &signature, &facts, &mut outputs);
        let is_inferred = Rules::of(&def.name, View::Precise).infer(&mut site, &signature).is_ok();
        if is_inferred && !site.outputs.is_empty() {
            row.macs(&site);
        }
        let values = inputs.iter().cloned().map(Value::from).collect();
        let outputs = row
            .evaluate(&def.name, attrs, &signature, values, &mut Machine::new(Task::default(), 0, 1 << 16))
            .ok()?;
        for (fact, output) in site.outputs.iter().zip(outputs).filter(|_| is_inferred && !self.is_wild) {
            let Ok(real) = output.tensor().map(Fact::of) else { continue };
            let mut values = fact.value.iter().zip(&real.value).flat_map(|(a, b)| a.iter().zip(b.iter()));
            let size = |dim: Dim| dim.evaluate(&|name| name[1..].parse().ok());
            let shape =
                fact.shape.dims().map_or(Shape::UNKNOWN, |dims| dims.iter().map(|&dim| size(dim)).collect());
            let agrees = shape.merge(&real.shape).is_some()
                && values.all(|(a, b)| match a {
                    Element::Unknown => true,
                    Element::Formula(_) => size(a.to_dim()) == b.int(),
                    _ => a == b,
                });
            assert!(agrees, "{fact:?} was inferred from {facts:?}, but the result is {real:?}");
        }
        Some(())
    }
}

/// Tries each op with many seeds, and counts those whose kernel ran at least once.
fn try_all(is_wild: bool) -> usize {
    let mut ran = 0;
    let mut failed = Vec::new();
    let demanded = table::named(demands::ROWS).filter(|(op, _)| find(op).is_none());
    for (def, row) in table::all().chain(demanded).filter_map(|(op, row)| Some((definition(op)?, row))) {
        let case = |seed| {
            catch_unwind(AssertUnwindSafe(|| {
                Generator { random: Rng::with_seed(seed), is_wild }.case(row, def)
            }))
        };
        let seeds = 0..if row.has_kernel() { SEEDS } else { SEEDS / 5 };
        match seeds.map(|seed| case(seed).map_err(|_| seed)).collect::<Result<Vec<_>, _>>() {
            Ok(outcomes) => ran += usize::from(outcomes.iter().any(Option::is_some)),
            Err(seed) => failed.push((&def.name, seed)),
        }
    }
    assert_eq!(failed, []);
    ran
}

#[test]
fn inferred_shapes_and_values_agree_with_evaluated_ones() {
    assert!(try_all(false) > 200);
}

#[test]
fn wrong_attrs_and_inputs_never_panic() {
    assert!(try_all(true) > 150);
}

/// The inputs with every dim of 2 or more made `times` as long, but for those of the inputs that `kept` has
/// a bit for.
fn enlarged(inputs: &[Tensor], times: usize, kept: u32) -> Option<Vec<Tensor>> {
    let enlarge = |(index, input): (usize, &Tensor)| {
        let grown =
            |&size: &usize| if size > 1 && kept >> index.min(31) & 1 == 0 { size * times } else { size };
        let dims: Vec<_> = input.dims().iter().map(grown).collect();
        let count = Some(dims.iter().product()).filter(|&count| count <= 1 << 16)?;
        moves::take(input, &Vec::from_iter((0..count).map(|at: usize| at % input.len())), 1, dims).ok()
    };
    inputs.iter().enumerate().map(enlarge).collect()
}

/// Whether a made-up node, once it is large, keeps to a limit that is less than it would take. `None` if
/// it does not run even when small.
fn keeps_to_limit(row: &Row, def: &OpDef, seed: u64) -> Option<Result<bool, String>> {
    // For dims, facts and the like, and for the blocks that a matrix product packs.
    let slack = if row.has_cost() { 40_000 } else { 10_000 };
    let (node, signature, inputs) = Generator { random: Rng::with_seed(seed), is_wild: false }.node(def)?;
    let peak = |inputs: &[Tensor], limit| {
        let values = inputs.iter().cloned().map(Value::from).collect();
        let mut is_done = false;
        let attrs = Attrs::new(&node, Some(def));
        let machine = &mut Machine::new(Task::default(), 0, limit);
        let run = || is_done = row.evaluate(&def.name, attrs, &signature, values, machine).is_ok();
        let peak = allocation_counter::measure(run).bytes_max;
        is_done.then_some(peak)
    };
    peak(&inputs, 1 << 24)?;
    let rank = inputs.iter().map(|input| input.dims().iter().filter(|&&size| size > 1).count()).max()?;
    let large = [0, !1, !3, !2, 1, !5].into_iter().find_map(|kept| {
        let inputs = enlarged(&inputs, [1, 2000, 32, 8, 4, 2][rank], kept)?;
        peak(&inputs, 1 << 24).filter(|&used| used > slack).map(|used| (inputs, used))
    });
    let Some((inputs, used)) = large else { return Some(Ok(false)) };
    Some(match peak(&inputs, used - slack) {
        Some(again) if again >= used => Err(format!("{} took {used} bytes with seed {seed}", def.name)),
        _ => Ok(true),
    })
}

#[test]
fn no_kernel_takes_more_memory_than_the_limit() {
    let mut tried = 0;
    let mut wrong = Vec::new();
    for (def, row) in
        table::all().filter(|(_, row)| row.has_kernel()).filter_map(|(op, row)| Some((definition(op)?, row)))
    {
        match (0..SEEDS)
            .filter_map(|seed| keeps_to_limit(row, def, seed))
            .take(5)
            .collect::<Result<Vec<_>, _>>()
        {
            Ok(outcomes) => tried += usize::from(outcomes.contains(&true)),
            Err(excess) => wrong.push(excess),
        }
    }
    assert_eq!(wrong, [""; 0]);
    assert!(tried > 180, "only {tried} ops were tried");
}

#[test]
fn each_op_exists_and_has_one_row() {
    let mut seen = foldhash::HashSet::default();
    // TensorFlow.js has ops of its own.
    let is_real = |op| definition(op).is_some() || matches!(op, "FusedDepthwiseConv2dNative" | "Prelu");
    let wrong: Vec<_> =
        table::all().map(|(op, _)| op).filter(|&op| !seen.insert(op) || !is_real(op)).collect();
    assert_eq!(wrong, [""; 0]);
    seen.clear();
    assert_eq!(
        table::named(demands::ROWS).map(|(op, _)| op).find(|&op| !seen.insert(op) || !is_real(op)),
        None
    );
}

#[test]
fn no_op_that_reaches_outside_has_a_kernel() {
    let reaches_outside = |op| crate::catalog::OpTraits::of(op).always_reaches_outside();
    assert!(["PyFunc", "ReadFile", "WriteFile", "SaveV2", "CSVDatasetV2"].into_iter().all(reaches_outside));
    assert!(table::all().all(|(op, row)| !(reaches_outside(op) && row.has_kernel())));
}
