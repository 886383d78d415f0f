//! Holds each rewrite, run in floats, to the exact function over all floats.

use super::*;
use crate::catalog::{Loss, REWRITES};
use crate::eval::{self, Request};
use crate::tensor::{DType, Tensor};

/// What a few roundings of a float come to.
const ROUNDING: f64 = 1e-6;

/// Floats of every sign and exponent, an even sweep of the usual range, and the neighbours of the places where
/// formulas change or functions end.
fn samples() -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut all: Vec<_> =
        (0..2000).map(|_| f32::from_bits(random.u32(..))).filter(|x| x.is_normal()).collect();
    all.extend((0..2000).map(|_| 12.0 * random.f32().powi(2)));
    all.extend((2..24).flat_map(|bits| [1.0 - 0.5f32.powi(bits), 1.0 + 0.5f32.powi(bits)]));
    let edges = [0.25f32, 0.5, 1.0, 2.0, 4.0, 88.0, 89.0, 4096.0];
    all.extend(edges.iter().flat_map(|&edge| [edge.next_down(), edge, edge.next_up()]));
    all.extend([0.0, f32::MAX, f32::INFINITY, f32::NAN]);
    all.iter().flat_map(|&x| [x, -x]).collect()
}

fn erfinv(y: f64) -> f64 {
    match y.abs() {
        1.0 => y * f64::INFINITY,
        // Newton's steps from zero never overshoot.
        ..1.0 => (0..40)
            .fold(0.0, |x, _| x - (libm::erf(x) - y) * (x * x).exp() / std::f64::consts::FRAC_2_SQRT_PI),
        _ => f64::NAN,
    }
}

/// The exact function of an elementwise op's inputs.
fn exact(op: &str) -> fn(f64, f64) -> f64 {
    match op {
        "Erf" => |x, _| libm::erf(x),
        "Erfc" => |x, _| libm::erfc(x),
        "Erfinv" => |x, _| erfinv(x),
        "Lgamma" => |x, _| libm::lgamma(x),
        "Expm1" => |x, _| x.exp_m1(),
        "Cosh" => |x, _| x.cosh(),
        "Sinh" => |x, _| x.sinh(),
        "Asinh" => |x, _| libm::asinh(x),
        "Acosh" => |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        "Atanh" => |x, _| libm::atanh(x),
        "Tan" => |x, _| x.tan(),
        "Atan" => |x, _| x.atan(),
        "Asin" => |x, _| x.asin(),
        "Acos" => |x, _| x.acos(),
        "Softsign" => |x, _| x / (1.0 + x.abs()),
        "Rint" => |x, _| x.round_ties_even(),
        "Inv" => |x, _| x.recip(),
        "Xdivy" => |x, y| if x == 0.0 { 0.0 } else { x / y },
        "Xlogy" => |x, y| if x == 0.0 { 0.0 } else { x * y.ln() },
        "Xlog1py" => |x, y| if x == 0.0 { 0.0 } else { x * y.ln_1p() },
        "MulNoNan" => |x, y| if y == 0.0 { 0.0 } else { x * y },
        "PreventGradient" | "Snapshot" => |x, _| x,
        // These are given one element at a time.
        "L2Loss" => |x, _| f64::from((x * x) as f32) / 2.0,
        "EuclideanNorm" => |x, _| f64::from((x * x) as f32).sqrt(),
        _ => panic!("{op} has no exact function to be held to"),
    }
}

/// What a recipe gives in place of `op`, for each pair of inputs.
fn results(op: &str, recipe: &Recipe, xs: &[f32], ys: &[f32]) -> Vec<f64> {
    let def = crate::schema::Release::newest().op(op).unwrap();
    let inputs = match def.input_arg.get(1) {
        None => "x",
        Some(arg) if arg.type_attr == "T" => "x, y",
        Some(_) => "x, axis",
    };
    let source = format!(
        "x = Placeholder() dtype=float\n y = Placeholder() dtype=float\n axis = Placeholder() dtype=int32
         z = {op}({inputs}) T=float"
    );
    let model = Arc::new(Model::from(crate::testing::graph(&source)));
    let model = apply(&model, &[(model.graph.find("z").unwrap().id(), recipe)], &Task::default()).unwrap();
    let port = |name| Port::new(model.graph.find(name).unwrap().id(), 0);
    let run = |xs: &[f32], ys: &[f32]| {
        let column = |values: &[f32]| Tensor::from_vec([values.len(), 1], values.to_vec()).unwrap();
        let feeds =
            vec![(port("x"), column(xs)), (port("y"), column(ys)), (port("axis"), Tensor::new(1).unwrap())];
        let request = Request { fetches: vec![port("z")], feeds, ..Request::default() };
        let z = eval::evaluate(&model, request, &eval::Options::default()).unwrap().tensors.remove(0);
        Vec::from_iter((0..z.len()).map(|index| z.data().number(z.dtype(), index).unwrap()))
    };
    match run(xs, ys) {
        all if all.len() == xs.len() => all,
        _ => xs.iter().flat_map(|&x| run(&[x], &[x])).collect(),
    }
}

fn assert_accurate(op: &str, recipe: &Recipe) {
    let xs = samples();
    let mut ys = xs.clone();
    fastrand::Rng::with_seed(8).shuffle(&mut ys);
    // Zeros and what is not finite are the point of the binary ops.
    let special = [0.0, -1.0, f32::INFINITY, f32::NAN];
    let pairs = special.iter().flat_map(|&x| special.map(|y| (x, y)));
    let (xs, ys): (Vec<_>, Vec<_>) = xs.into_iter().zip(ys).chain(pairs).unzip();
    for ((x, y), got) in xs.iter().zip(&ys).zip(results(op, recipe, &xs, &ys)) {
        let (x, y) = (f64::from(*x), f64::from(*y));
        let want = exact(op)(x, y);
        let allowed = recipe.losses.iter().map(|loss| match loss {
            Loss::Relative(most) => most * want.abs(),
            Loss::Absolute(most) => most * want.abs().max(1.0),
            Loss::Narrowed => 0.0,
        });
        // Where the function is steep, the rounding of its input counts for more.
        let steepness = (exact(op)(x * (1.0 + f64::from(f32::EPSILON)), y) - want).abs();
        let steepness = if op == "Erfc" { steepness } else { 0.0 };
        let allowed =
            allowed.fold(ROUNDING * want.abs() + steepness + f64::from(f32::MIN_POSITIVE), f64::max);
        let is_same = got == f64::from(want as f32) || (got.is_nan() && want.is_nan());
        assert!(is_same || (got - want).abs() <= allowed, "{op}({x:e}, {y:e}) gives {got:e}, not {want:e}");
    }
}

#[test]
fn every_row_is_as_accurate_as_it_says() {
    for row in REWRITES {
        assert_accurate(row.op, &row.recipe(DType::FLOAT));
    }
}

#[test]
fn every_row_serves_some_converter_and_is_as_accurate_within_others() {
    for row in REWRITES {
        let lacking =
            Converter::ALL.into_iter().filter(|converter| !converter.takes(row.op, "T", DType::FLOAT));
        let mut recipes: Vec<_> =
            lacking.filter_map(|converter| Recipe::find(converter, row.op, DType::FLOAT, false)).collect();
        assert!(!recipes.is_empty(), "nothing uses the rewrite of {}", row.op);
        recipes.retain(|recipe| recipe.steps != row.recipe(DType::FLOAT).steps);
        recipes.dedup();
        recipes.iter().for_each(|recipe| assert_accurate(row.op, recipe));
    }
}
