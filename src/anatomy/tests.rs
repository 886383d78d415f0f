use std::fmt::Write;
use std::sync::Arc;

use super::*;
use crate::infer::Inference;
use crate::testing::{graph, run, workspace};

/// Writes a graph of convolutions on 8 channels. With `named`, each layer has a scope.
struct Net {
    text: String,
    count: usize,
    named: bool,
}

impl Net {
    fn new(named: bool) -> Self {
        Self { text: "x = Placeholder() dtype=float shape=[?,16,16,8]\n".into(), count: 0, named }
    }

    fn node(&mut self, scope: &str, op: &str, rest: &str) -> String {
        self.count += 1;
        let name = if self.named { format!("{scope}/{op}") } else { format!("n{}", self.count) };
        writeln!(self.text, "{name} = {op}{rest}").unwrap();
        name
    }

    fn conv(&mut self, scope: &str, input: &str, side: usize) -> String {
        let dims = [side, side, 8, 8].map(|size| format!("dim {{ size: {size} }}")).join(" ");
        let kernel = self.node(
            scope,
            "Const",
            &format!("() dtype=float value={{tensor {{ dtype: DT_FLOAT tensor_shape {{ {dims} }} }}}}"),
        );
        let conv = self.node(
            scope,
            "Conv2D",
            &format!("({input}, {kernel}) T=float strides=(1,1,1,1) padding='SAME'"),
        );
        self.node(scope, "Relu", &format!("({conv}) T=float"))
    }

    fn add(&mut self, scope: &str, a: &str, b: &str) -> String {
        self.node(scope, "AddV2", &format!("({a}, {b}) T=float"))
    }

    fn pool(&mut self, scope: &str, input: &str) -> String {
        self.node(
            scope,
            "MaxPool",
            &format!("({input}) T=float ksize=(1,2,2,1) strides=(1,2,2,1) padding='VALID'"),
        )
    }

    fn residuals(mut self, count: usize) -> Self {
        let mut last = self.conv("stem", "x", 5);
        for block in 1..=count {
            let narrow = self.conv(&format!("block{block}_a"), &last, 1);
            let wide = self.conv(&format!("block{block}_b"), &narrow, 3);
            last = self.add(&format!("block{block}_sum"), &last, &wide);
        }
        self
    }
}

fn anatomy(source: &str) -> Anatomy {
    Anatomy::new(&Inference::new(Arc::new(graph(source).into()), Vec::new()), None)
}

fn labels(anatomy: &Anatomy) -> Vec<String> {
    anatomy.rows().iter().map(|&row| anatomy.label(row)).collect()
}

#[test]
fn repeats_are_found_with_or_without_names() {
    for named in [true, false] {
        let anatomy = anatomy(&Net::new(named).residuals(3).text);
        assert_eq!(labels(&anatomy), ["input, float", "Conv 5×5 · relu", "3 × residual 1×1 · 3×3"]);
        let blocks = anatomy.entry(anatomy.rows()[2]).totals;
        assert_eq!((blocks.parameters, blocks.cost.macs), (3 * 640, 3 * 640 * 256));
    }
}

#[test]
fn every_printed_name_is_accepted_back() {
    let source = Net::new(true).residuals(3).text;
    let said = |line: &str| run(&mut workspace(&source), line);
    assert!(said("outline").contains("◆ block1…3"), "{}", said("outline"));
    assert!(said("outline block1..3").contains("block2"));
    assert!(
        said("node block2").contains("block2_sum/AddV2")
            && said("node block1…3").contains("block3_sum/AddV2")
    );
    assert!(
        said("tensor block2_b/kernel").contains("[3,3,8,8]")
            && said("tensor block2").contains("block2_a/kernel, block2_b/kernel")
    );
    assert!(said("export --outline").contains("3 × residual"));
    assert!(said("layers --sort macs -n 1").lines().nth(1).unwrap().starts_with("stem"));
}

#[test]
fn a_long_skip_makes_no_block() {
    let mut net = Net::new(true);
    let skip = net.conv("down", "x", 3);
    let small = net.pool("pool", &skip);
    let bottom = net.conv("bottom", &small, 3);
    net.text += "size = Const() dtype=int32 value={tensor { dtype: DT_INT32 tensor_shape { dim { size: 2 } } int_val: 16 }}\n";
    let large = net.node("up", "ResizeNearestNeighbor", &format!("({bottom}, size) T=float"));
    net.add("join", &skip, &large);
    let outline = run(&mut workspace(&net.text), "outline");
    assert!(outline.lines().any(|line| line.contains("join") && line.contains("with down")), "{outline}");
}

#[test]
fn a_shared_weight_counts_once_and_a_scope_may_be_entered_twice() {
    let mut net = Net::new(true);
    let first = net.conv("shared", "x", 3);
    let between = net.conv("other", &first, 1);
    writeln!(
        net.text,
        "shared/again = Conv2D({between}, shared/Const) T=float strides=(1,1,1,1) padding='SAME'"
    )
    .unwrap();
    let anatomy = anatomy(&net.text);
    let layers: Vec<_> =
        anatomy.layers().map(|(_, layer)| (layer.name.as_str(), layer.totals.parameters)).collect();
    assert_eq!(layers, [("x", 0), ("shared", 576), ("other", 64), ("shared#2", 0)]);
}

#[test]
fn memory_peaks_where_most_is_alive() {
    let anatomy = anatomy(&Net::new(true).residuals(1).text);
    let peak = anatomy.peak.unwrap();
    // The shortcut, and a convolution's input and output.
    assert_eq!(
        (peak.bytes, &*anatomy.layer(peak.layer).name, peak.is_lower_bound),
        (3 * 16 * 16 * 8 * 4, "block1_a", false)
    );
}

#[test]
fn a_finding_and_a_difference_name_their_layer() {
    let source = Net::new(false).residuals(1).text;
    let pinned = source.replace("n3 = Relu(n2) T=float", "n3 = Relu(n2) T=float device='/gpu:0'");
    assert!(run(&mut workspace(&pinned), "check").contains("layer: n2  Conv 5×5 · relu"));
    let models = [source, pinned].map(|source| Arc::new(Model::from(graph(&source))));
    let mut diff = crate::diff::compare(&models[0], &models[1], &Default::default()).unwrap();
    crate::diff::name_layers(models.each_ref(), &mut diff);
    assert_eq!(diff.attrs[0].layer.as_deref(), Some("n2"));
}

#[test]
fn the_rows_of_any_wiring_add_up_and_fit_a_screen() {
    let mut random = fastrand::Rng::with_seed(14);
    for round in 0..60 {
        let mut net = Net::new(round % 2 == 0);
        let mut tensors = vec!["x".to_owned()];
        for index in 0..random.usize(1..120) {
            let scope = format!("stage{}/layer{index}", random.usize(..3));
            let mut pick =
                |reach: usize| tensors[tensors.len() - 1 - random.usize(..reach.min(tensors.len()))].clone();
            let (near, far) = (pick(2), pick(12));
            tensors.push(if random.bool() {
                net.conv(&scope, &near, 1 + 2 * random.usize(..2))
            } else {
                net.add(&scope, &near, &far)
            });
        }
        let anatomy = anatomy(&net.text);
        assert_eq!(anatomy.totals().parameters, anatomy.model().size().parameters);
        let mut layers: Vec<_> = anatomy.rows().iter().flat_map(|&row| anatomy.layers_in(row)).collect();
        layers.sort_unstable();
        assert!(layers.into_iter().eq(anatomy.layers().map(|(id, _)| id)), "{}", net.text);
        assert!(anatomy.rows().iter().all(|&row| anatomy.find(&anatomy.name(row)).is_some()));
        let outline = run(&mut workspace(&net.text), "outline");
        assert!(
            outline.lines().count() <= 44 && outline.lines().all(|line| line.chars().count() <= 120),
            "{outline}"
        );
    }
}

fn constant(dtype: &str, dims: &[usize]) -> String {
    let dims: String = dims.iter().map(|size| format!("dim {{ size: {size} }} ")).collect();
    let name = dtype.to_uppercase();
    format!("Const() dtype={dtype} value={{tensor {{ dtype: DT_{name} tensor_shape {{ {dims} }} }}}}")
}

fn layer_labels(anatomy: &Anatomy) -> Vec<String> {
    anatomy.layers().map(|(id, layer)| format!("{}: {}", layer.name, anatomy.layer_label(id))).collect()
}

#[test]
fn each_visit_to_a_shared_model_has_a_name() {
    let kernel = constant("float", &[4, 4]);
    let tower = |input: &str, suffix: &str| {
        format!(
            "{input} = Placeholder() dtype=float shape=[1,4]\n encoder/a/MatMul{suffix} = MatMul({input}, u) T=float
            encoder/act/Relu{suffix} = Relu(encoder/a/MatMul{suffix}) T=float
            encoder/b/MatMul{suffix} = MatMul(encoder/act/Relu{suffix}, v) T=float\n"
        )
    };
    let source = format!(
        "u = {kernel}\n v = {kernel}\n w = {kernel}\n {}{} sum = AddV2(encoder/b/MatMul, encoder/b/MatMul_1) T=float
        head/MatMul = MatMul(sum, w) T=float",
        tower("doc", ""),
        tower("query", "_1")
    );
    let anatomy = anatomy(&source);
    let tensor = |name| anatomy.model().graph.port_name(anatomy.find_tensor(name).unwrap().0).unwrap();
    assert_eq!(["encoder", "encoder#2"].map(tensor), ["encoder/b/MatMul:0", "encoder/b/MatMul_1:0"]);
    let rows = labels(&anatomy);
    assert_eq!(rows.iter().filter(|label| *label == "input, float").count(), 2, "{rows:?}");
    assert!(layer_labels(&anatomy).contains(&"encoder/b#2: Dense 4, shared weights".into()));
}

#[test]
fn one_kernel_on_many_slices_is_one_layer() {
    let kernel = constant("float", &[4, 4]);
    let mut source = format!(
        "x = Placeholder() dtype=float shape=[3,1,4]\n u = {kernel}\n v = {kernel}
        each/slices = Unpack(x) T=float num=3\n"
    );
    for step in 0..3 {
        writeln!(source, "each/m{step} = MatMul(each/slices:{step}, u) T=float").unwrap();
        writeln!(source, "each/t{step} = Tanh(each/m{step}) T=float").unwrap();
    }
    source +=
        "each/sum = AddN(each/t0, each/t1, each/t2) T=float N=3\n head/MatMul = MatMul(each/sum, v) T=float";
    assert_eq!(layer_labels(&anatomy(&source)), ["x: input, float", "each: Dense 4 · tanh", "head: Dense 4"]);
}

#[test]
fn a_mask_that_reaches_one_block_does_not_set_it_apart() {
    let mut net = Net::new(true).residuals(3);
    net.text =
        net.text.replace("block1_a/Relu = Relu(block1_a/Conv2D)", "block1_a/Relu = Relu(block1_a/kept)");
    let zero = constant("float", &[]);
    write!(
        net.text,
        "zero = {zero}\n mask = NotEqual(x, zero) T=float\n block1_a/kept = SelectV2(mask, block1_a/Conv2D, zero) T=float"
    )
    .unwrap();
    assert_eq!(labels(&anatomy(&net.text)), ["input, float", "Conv 5×5 · relu", "3 × residual 1×1 · 3×3"]);
}

#[test]
fn a_shortened_name_that_fits_several_rows_is_refused() {
    let mut net = Net::new(true);
    let first = net.conv("left_conv", "x", 3);
    net.conv("last_conv", &first, 1);
    for line in ["node l..conv", "outline l..conv"] {
        let said = run(&mut workspace(&net.text), line);
        assert!(said.contains("ambiguous; it fits: left_conv, last_conv"), "{said}");
    }
}

#[test]
fn unknown_figures_point_to_the_open_input() {
    let source = Net::new(true).residuals(1).text.replace("[?,16,16,8]", "[?,?,?,8]");
    for line in ["outline", "layers"] {
        assert!(run(&mut workspace(&source), line).contains("--input-shape x=DIMS"));
    }
}

#[test]
fn an_image_that_is_given_a_batch_has_none() {
    let axis = constant("int32", &[]);
    let source = format!(
        "x = Placeholder() dtype=float shape=[?,?,3]\n axis = {axis}\n y = ExpandDims(x, axis) T=float"
    );
    assert!(run(&mut workspace(&source), "outline").contains("1×height×width×3"));
}
