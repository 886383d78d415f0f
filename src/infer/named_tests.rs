//! Named dims: what they are called, how far they get, and that they are never wrong.

use fastrand::Rng;

use super::tests::{inference, ints, port};
use crate::eval::{Request, evaluate};
use crate::tensor::{Dim, Tensor};
use crate::testing::{run, workspace};

fn named<const N: usize>(source: &str, names: [&str; N]) -> [String; N] {
    let shapes = inference(source);
    names.map(|name| shapes.named_shape(port(&shapes, name)).to_string())
}

#[test]
fn inputs_share_a_name_only_where_the_graph_combines_them() {
    let source = ints("zero", &[], &[0])
        + "ids = Placeholder() dtype=float shape=[?,?]
           mask = Placeholder() dtype=float shape=[?,?]
           in/more = Placeholder() dtype=float shape=[?,8]
           masked = Mul(ids, mask) T=float
           both = ConcatV2(masked, in/more, zero) T=float N=2";
    let want = ["[batch,length]", "[more_batch,8]", "[batch+more_batch,8]"];
    assert_eq!(named(&source, ["mask", "in/more", "both"]), want);
}

#[test]
fn three_channels_alone_do_not_make_an_image() {
    let inputs = |name: &str| named(&format!("{name} = Placeholder() dtype=float shape=[?,?,3]"), [name]);
    assert_eq!([inputs("readings"), inputs("image")], [["[batch,length,3]"], ["[height,width,3]"]]);
}

#[test]
fn a_given_shape_goes_before_a_name() {
    let shapes = inference("x = Placeholder() dtype=float shape=[?,?,?,3]");
    let x = port(&shapes, "x");
    let given = shapes.with_given(vec![(x, [Some(2), None, None, None].into_iter().collect())]);
    assert_eq!(given.named_shape(x).to_string(), "[2,height,width,3]");
    assert_eq!(given.shape(x).to_string(), "[2,?,?,3]");
}

#[test]
fn a_list_that_a_loop_fills_keeps_its_length_and_its_items_shape() {
    let arguments = "list: variant, row: float, at: int32";
    let source = [ints("zero", &[], &[0]), ints("one", &[], &[1]), ints("item", &[2], &[-1, 4])].concat()
        + &format!(
            "x = Placeholder() dtype=float shape=[?,?,4]
             shape = Shape(x) T=float
             steps = GatherV2(shape, one, zero) Tparams=int32 Tindices=int32 Taxis=int32
             row = Sum(x, one) T=float
             empty = TensorListReserve(item, steps) element_dtype=float shape_type=int32
             loop = StatelessWhile(empty, row, zero) T=(variant, float, int32) cond=@test body=@step
             y = TensorListStack(loop, item) element_dtype=float
             def test({arguments}) -> (go: bool = go:z:0) {{\n go = Less(at, at) T=int32\n }}
             def step({arguments}) -> (a: variant = set:output_handle:0, b: float = row, c: int32 = at) {{
               set = TensorListSetItem(list, at, row) element_dtype=float
             }}"
        );
    assert_eq!(named(&source, ["y"]), ["[length,batch,4]"]);
}

#[test]
fn reports_show_names_and_json_keeps_numbers_apart() {
    let source = "x = Placeholder() dtype=float shape=[?,?,8,3]
        y = MaxPool(x) T=float ksize=(1,2,2,1) strides=(1,2,2,1) padding='SAME'";
    let shown = |line| run(&mut workspace(source), line);
    assert!(shown("node y").contains("[batch,(height+1)//2,4,3]"));
    assert!(shown("draw").contains("batch×height×8×3"));
    assert!(shown("summary").contains("? = batch, (height+1)//2"));
    assert!(
        shown("node y --json").contains(r#""shape":[null,null,4,3],"dims":["batch","(height+1)//2",4,3]"#)
    );
}

/// Writes a random chain of ops on tensors of rank 4, with shape arithmetic as people write it.
struct Chain {
    random: Rng,
    source: String,
    count: usize,
}

impl Chain {
    fn add(&mut self, node: String) -> String {
        self.count += 1;
        self.source += &format!("n{} = {node}\n", self.count);
        format!("n{}", self.count)
    }

    fn constant(&mut self, dims: &[usize], values: &[i32]) -> String {
        self.count += 1;
        self.source += &ints(&format!("n{}", self.count), dims, values);
        format!("n{}", self.count)
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())]
    }

    fn size(&mut self, of: &str, axis: i32) -> String {
        let shape = self.add(format!("Shape({of}) T=float"));
        let [axis, zero] = [axis, 0].map(|value| self.constant(&[], &[value]));
        self.add(format!("GatherV2({shape}, {axis}, {zero}) Tparams=int32 Tindices=int32 Taxis=int32"))
    }

    /// A number, or arithmetic on a dim of `of`.
    fn integer(&mut self, of: &str) -> String {
        let number = self.pick(&[-3, -1, 0, 1, 2, 2, 3]);
        let number = self.constant(&[], &[number]);
        if self.random.bool() {
            return number;
        }
        let axis = self.random.i32(0..3);
        let size = self.size(of, axis);
        let op =
            self.pick(&["AddV2", "Sub", "Mul", "FloorDiv", "FloorMod", "Maximum", "Minimum", "TruncateDiv"]);
        self.add(format!("{op}({size}, {number}) T=int32"))
    }

    fn vector(&mut self, elements: [&str; 4]) -> String {
        self.add(format!("Pack({}) T=int32 N=4", elements.join(", ")))
    }

    fn step(&mut self, last: &str, earlier: &str) -> String {
        let [zero, one, open] = [0, 1, -1].map(|value| self.constant(&[], &[value]));
        let node = match self.random.u8(..9) {
            0 | 1 => {
                let [window, stride] = [(); 2].map(|()| self.random.i32(1..4));
                let padding = self.pick(&["SAME", "VALID"]);
                format!("MaxPool({last}) ksize=(1,{window},1,1) strides=(1,{stride},2,1) padding='{padding}'")
            }
            2 | 3 => {
                let [begin, end] = [(); 2].map(|()| {
                    let index = self.integer(earlier);
                    self.vector([&zero, &index, &zero, &zero])
                });
                let stride = self.pick(&[1, 1, 2, 3, -1]);
                let strides = self.constant(&[4], &[1, stride, 1, 1]);
                let [from_start, to_end] = [(); 2].map(|()| self.pick(&[13, 15]));
                format!(
                    "StridedSlice({last}, {begin}, {end}, {strides}) Index=int32 begin_mask={from_start} end_mask={to_end}"
                )
            }
            4 => {
                let axis = self.random.i32(0..3);
                let kept = self.size(last, axis);
                let count = self.pick(&[1, 2]);
                let count = self.constant(&[], &[count]);
                format!("Reshape({last}, {})", self.vector([&kept, &open, &count, &one]))
            }
            5 => {
                let times = self.size(earlier, 0);
                format!("Tile({last}, {})", self.vector([&one, &one, &times, &one]))
            }
            6 => format!("Pad({last}, {})", self.constant(&[4, 2], &[0, 0, 1, 2, 0, 1, 0, 0])),
            7 => format!("ConcatV2({last}, {earlier}, {one}) N=2"),
            _ => format!("AddV2({last}, {earlier})"),
        };
        self.add(node + " T=float")
    }
}

#[test]
fn formulas_equal_the_shapes_that_are_evaluated() {
    let mut formulas = 0;
    for seed in 0..120 {
        let source = "x = Placeholder() dtype=float shape=[?,?,?,2]\n".into();
        let mut chain = Chain { random: Rng::with_seed(seed), source, count: 0 };
        let mut tensors = vec!["x".to_owned()];
        for _ in 0..4 {
            let earlier = &tensors[chain.random.usize(..tensors.len())];
            tensors.push(chain.step(&tensors[tensors.len() - 1], earlier));
        }
        let shapes = inference(&chain.source);
        for _ in 0..3 {
            let sizes = [chain.random.usize(1..4), chain.random.usize(1..12), chain.random.usize(1..6), 2];
            let size_of = |name: &str| {
                Some(sizes[["batch", "height", "width"].iter().position(|own| *own == name)?] as i64)
            };
            for tensor in tensors.iter().map(|name| port(&shapes, name)) {
                let fed = Tensor::from_vec(sizes.to_vec(), vec![0f32; sizes.iter().product()]).unwrap();
                let feeds = vec![(port(&shapes, "x"), fed)];
                let request = Request { fetches: vec![tensor], feeds, ..Request::default() };
                let Ok(result) = evaluate(&shapes.model, request, &Default::default()) else { break };
                let shape = shapes.named_shape(tensor);
                for (&dim, &real) in shape.dims().unwrap().iter().zip(result.tensors[0].dims()) {
                    let is_right = dim == Dim::Unknown || dim.evaluate(&size_of) == Some(real as i64);
                    assert!(is_right, "seed {seed}: {dim:?} is not {real} at {sizes:?} in\n{}", chain.source);
                    formulas += usize::from(matches!(dim, Dim::Formula(_)));
                }
            }
        }
    }
    assert!(formulas > 2500, "only {formulas} were compared");
}
