use super::NodeInput::{Fake, FakeList, FakeOf};
use super::*;
use crate::proto::{AttrValue, NodeDef, OpDef, descriptor::NODE_DEF, text};
use crate::tensor::DType;

fn op(name: &str, inputs: &[&str], outputs: &[&str], attrs: &[&str]) -> OpDef {
    let builder =
        inputs.iter().fold(OpBuilder::new(name).release(Release::oldest()), |op, spec| op.input(spec));
    let builder = outputs.iter().fold(builder, |op, spec| op.output(spec));
    attrs.iter().fold(builder, |op, spec| op.attr(spec)).build().unwrap()
}

fn node(op: &str, inputs: &[&str], attrs: &[(&str, AttrValue)]) -> NodeDef {
    NodeDef {
        name: "n".into(),
        op: op.into(),
        input: inputs.iter().map(|&input| input.into()).collect(),
        attr: attrs.iter().map(|(name, value)| (name.to_string(), value.clone())).collect(),
        ..NodeDef::default()
    }
}

#[track_caller]
fn accepted(node: &NodeDef, op: &OpDef, summary: &str) {
    assert_eq!(validate_node(node, op), Ok(()));
    assert_eq!(summarize_node(node), summary);
}

#[track_caller]
fn refused(node: &NodeDef, op: &OpDef, want: &str) {
    let said = validate_node(node, op).unwrap_err().to_string();
    assert!(said.starts_with("Invalid argument: ") && said.contains(want), "{said}");
}

fn ranges(node: &NodeDef, op: &OpDef) -> Result<String, SignatureError> {
    let signature = Signature::resolve(op, Attrs::new(node, None))?;
    let all = signature.inputs.named(&op.input_arg).chain(signature.outputs.named(&op.output_arg));
    Ok(all.map(|(name, range)| format!("{name}{range:?}")).collect::<Vec<_>>().join(" "))
}

#[test]
fn each_fault_of_a_simple_node() {
    let def = op("In", &["i: T"], &[], &["T: type"]);
    let float = [("T", DType::FLOAT.into())];
    accepted(&node("In", &["a"], &float), &def, "{{node n}} = In[T=DT_FLOAT](a)");
    accepted(&node("In", &["a", "^b"], &float), &def, "{{node n}} = In[T=DT_FLOAT](a, ^b)");
    refused(&node("Wrong", &["a"], &float), &def, "NodeDef op 'Wrong' does not match Op<name=In;");
    refused(&node("In", &["a"], &[]), &def, "NodeDef missing attr 'T' from Op<name=In;");
    refused(
        &node("In", &["a"], &[float[0].clone(), ("EXTRA", 17.into())]),
        &def,
        "NodeDef mentions attr 'EXTRA' not in Op<name=In;",
    );
    refused(
        &node("In", &["a"], &[("T", 17.into())]),
        &def,
        "AttrValue had value with type 'int' when 'type' expected\n\t for attr 'T'\n\t; NodeDef: ",
    );
    refused(
        &node("In", &["a"], &[("T", DType::FLOAT.to_ref().into())]),
        &def,
        "must not have reference type value of float_ref",
    );
    refused(
        &node("In", &["a", "b"], &float),
        &def,
        "NodeDef expected inputs 'float' do not match 2 inputs specified;",
    );
    refused(
        &node("In", &[], &float),
        &def,
        "NodeDef expected inputs 'float' do not match 0 inputs specified;",
    );
    refused(
        &node("In", &["^b", "a"], &float),
        &def,
        "Invalid argument: Non-control input 'a' after control input in NodeDef:",
    );
    refused(&node("In", &["a", "^b:0"], &float), &def, "Control input '^b:0' must not have ':' in NodeDef:");
}

#[test]
fn numbertype_follows_the_release() {
    let def = op("Out", &[], &["o: T"], &["T: numbertype"]);
    accepted(&node("Out", &[], &[("T", DType::INT32.into())]), &def, "{{node n}} = Out[T=DT_INT32]()");
    let text = node("Out", &[], &[("T", DType::STRING.into())]);
    let start = "Value for attr 'T' of string is not in the list of allowed values: float, double, int32, uint8, int16, int8, complex64, int64, qint8, quint8, qint32, bfloat16,";
    refused(&text, &def, &format!("{start} uint16, complex128, half, uint32, uint64\n"));
    let newest = OpBuilder::new("Out").attr("T: numbertype").build().unwrap();
    refused(&text, &newest, &format!("{start} qint16, quint16, uint16, complex128, half, uint32, uint64\n"));
    let others = OpBuilder::new("A").attr("T: {quantizedtype, realnumbertype}").build().unwrap();
    assert_eq!(
        others.attr[0].allowed_values.as_ref().unwrap().list().unwrap().r#type,
        [11, 12, 13, 15, 16, 1, 2, 3, 4, 5, 6, 9, 14, 17, 19, 22, 23]
    );
}

#[test]
fn string_choices() {
    let def = op("Enum", &[], &[], &["e: {'apple','orange'}"]);
    accepted(&node("Enum", &[], &[("e", "apple".into())]), &def, "{{node n}} = Enum[e=\"apple\"]()");
    accepted(&node("Enum", &[], &[("e", "orange".into())]), &def, "{{node n}} = Enum[e=\"orange\"]()");
    refused(
        &node("Enum", &[], &[("e", "foo".into())]),
        &def,
        "Value for attr 'e' of \"foo\" is not in the list of allowed values: \"apple\", \"orange\"",
    );
}

#[test]
fn counted_inputs() {
    let def = op("SameIn", &["i: N * T"], &[], &["N: int >= 2", "T: {float,double}"]);
    let with =
        |count: i64, dtype: DType| node("SameIn", &["a", "b"], &[("N", count.into()), ("T", dtype.into())]);
    accepted(&with(2, DType::DOUBLE), &def, "{{node n}} = SameIn[N=2, T=DT_DOUBLE](a, b)");
    refused(
        &with(2, DType::STRING),
        &def,
        "Value for attr 'T' of string is not in the list of allowed values: float, double",
    );
    refused(&with(1, DType::FLOAT), &def, "Value for attr 'N' of 1 must be at least minimum 2");
    refused(&with(1 << 40, DType::FLOAT), &def, "Number of outputs is too big: 1099511627776");
}

#[test]
fn listed_inputs() {
    let def = op("AnyIn", &["i: T"], &[], &["T: list(type) >= 1"]);
    let mixed = [("T", [DType::INT32, DType::STRING][..].into())];
    accepted(
        &node("AnyIn", &["a:0", "b:123"], &mixed),
        &def,
        "{{node n}} = AnyIn[T=[DT_INT32, DT_STRING]](a:0, b:123)",
    );
    for empty in [AttrValue::default(), (&[] as &[DType]).into()] {
        refused(
            &node("AnyIn", &["a"], &[("T", empty)]),
            &def,
            "Length for attr 'T' of 0 must be at least minimum 1",
        );
    }
}

#[test]
fn the_device_comes_last() {
    let (bare, with_attr) = (op("None", &[], &[], &[]), op("WithAttr", &[], &[], &["v: int"]));
    accepted(
        &NodeBuilder::new("d", &bare).device("/cpu:17").build().unwrap(),
        &bare,
        "{{node d}} = None[_device=\"/cpu:17\"]()",
    );
    let built = NodeBuilder::new("d", &with_attr).attr("v", 7).device("/cpu:5").build().unwrap();
    accepted(&built, &with_attr, "{{node d}} = WithAttr[v=7, _device=\"/cpu:5\"]()");
}

#[test]
fn external_syntax() {
    let said = |name: &str, inputs: &[&str]| {
        let outcome = validate_external_syntax(&NodeDef { name: name.into(), ..node("Any", inputs, &[]) });
        outcome.err().map(|error| error.0.lines().next().unwrap().to_owned())
    };
    assert_eq!(
        [said("n", &["a", "b"]), said("n", &["a:0", "b:123"]), said("n-", &["a", "^b"])],
        [None, None, None]
    );
    for name in ["n:0", "_n", "n\\"] {
        assert_eq!(said(name, &["a"]), Some(format!("Illegal op name '{name}'")));
    }
    for input in ["_a", "a\\", "^b:0", "^b\\", "a:b", "a:00"] {
        assert_eq!(said("n", &["x", input]), Some(format!("Illegal op input name '{input}'")));
    }
    assert_eq!(said("n", &["^a", "b"]).unwrap(), "All control inputs must follow all data inputs");
    let partial = "name: 'n' attr { key: 's' value { shape { dim { size: -1 } dim { size: 0 } } } }";
    assert_eq!(validate_external_syntax(&text::parse(partial, &NODE_DEF).unwrap()), Ok(()));
}

#[test]
fn ranges_of_fixed_and_polymorphic_args() {
    let mut def = op("Simple", &["a: float", "b: int32"], &["c: string", "d: bool"], &[]);
    let built = NodeBuilder::new("simple", &def).input(Fake).input(Fake).build().unwrap();
    accepted(&built, &def, "{{node simple}} = Simple[](a, b)");
    assert_eq!(ranges(&built, &def).unwrap(), "a0..1 b1..2 c0..1 d1..2");
    def.input_arg[0].r#type = 0;
    assert_eq!(ranges(&built, &def), Err(SignatureError::Untyped("a".into())));

    let def = op("Polymorphic", &["a: T", "b: T"], &["c: T"], &["T: type"]);
    for dtype in [DType::INT32, DType::BOOL] {
        let built = NodeBuilder::new("poly", &def).input(FakeOf(dtype)).input(FakeOf(dtype)).build().unwrap();
        accepted(&built, &def, &format!("{{{{node poly}}}} = Polymorphic[T={}](a, b)", dtype.enum_name()));
        assert_eq!(ranges(&built, &def).unwrap(), "a0..1 b1..2 c0..1");
    }
}

#[test]
fn ranges_of_repeated_args() {
    let def = op(
        "NRepeats",
        &["a: N * int32", "b: N * T"],
        &["c: T", "d: N * string", "e: M * bool"],
        &["N: int", "M: int", "T: type"],
    );
    let build = |n, dtype, m: i64| {
        NodeBuilder::new("nr", &def)
            .input(FakeList(vec![DType::INT32; n]))
            .input(FakeList(vec![dtype; n]))
            .attr("M", m)
            .build()
            .unwrap()
    };
    let (four, mut two) = (build(4, DType::FLOAT, 3), build(2, DType::DOUBLE, 7));
    accepted(&four, &def, "{{node nr}} = NRepeats[M=3, N=4, T=DT_FLOAT](a, a:1, a:2, a:3, b, b:1, b:2, b:3)");
    accepted(&two, &def, "{{node nr}} = NRepeats[M=7, N=2, T=DT_DOUBLE](a, a:1, b, b:1)");
    assert_eq!(ranges(&four, &def).unwrap(), "a0..4 b4..8 c0..1 d1..5 e5..8");
    assert_eq!(ranges(&two, &def).unwrap(), "a0..2 b2..4 c0..1 d1..3 e3..10");
    two.attr.clear();
    assert!(ranges(&two, &def).is_err());
}

#[test]
fn ranges_of_type_lists() {
    let def = op(
        "TypeList",
        &["a: T1", "b: T2"],
        &["c: T2", "d: T3", "e: T1"],
        &["T1: list(type)", "T2: list(type)", "T3: list(type)"],
    );
    let build = |a, b, t3: &[DType]| {
        NodeBuilder::new("tl", &def).input(FakeList(a)).input(FakeList(b)).attr("T3", t3).build().unwrap()
    };
    let first = build(
        vec![DType::BOOL, DType::FLOAT],
        vec![DType::FLOAT; 4],
        &[DType::INT32, DType::DOUBLE, DType::STRING],
    );
    let attrs = "T1=[DT_BOOL, DT_FLOAT], T2=[DT_FLOAT, DT_FLOAT, DT_FLOAT, DT_FLOAT], T3=[DT_INT32, DT_DOUBLE, DT_STRING]";
    accepted(&first, &def, &format!("{{{{node tl}}}} = TypeList[{attrs}](a, a:1, b, b:1, b:2, b:3)"));
    assert_eq!(ranges(&first, &def).unwrap(), "a0..2 b2..6 c0..4 d4..7 e7..9");
    let mut second = build(vec![DType::INT32; 7], vec![DType::DOUBLE], &[DType::DOUBLE, DType::STRING]);
    assert!(
        summarize_node(&second)
            .ends_with("T2=[DT_DOUBLE], T3=[DT_DOUBLE, DT_STRING]](a, a:1, a:2, a:3, a:4, a:5, a:6, b)")
    );
    assert_eq!(ranges(&second, &def).unwrap(), "a0..7 b7..8 c0..1 d1..3 e3..10");
    second.attr.clear();
    assert!(ranges(&second, &def).is_err());
}

#[test]
fn real_inputs_must_agree() {
    let assign = Release::newest().op("Assign").unwrap();
    let build = |target, value| {
        NodeBuilder::new("n", assign)
            .control_input("c")
            .input(NodeInput::tensor("v", 0, target))
            .input(NodeInput::tensor("x", 2, value))
            .build()
    };
    accepted(
        &build(DType::FLOAT.to_ref(), DType::FLOAT).unwrap(),
        assign,
        "{{node n}} = Assign[T=DT_FLOAT, use_locking=true, validate_shape=true](v, x:2, ^c)",
    );
    assert_eq!(
        build(DType::FLOAT, DType::FLOAT).unwrap_err().reason,
        "Input 'ref' passed float expected ref type"
    );
    assert_eq!(
        build(DType::FLOAT.to_ref(), DType::BOOL).unwrap_err().reason,
        "Inconsistent values for attr 'T' DT_FLOAT vs. DT_BOOL"
    );
}

#[test]
fn renaming_carries_the_loop_frame() {
    let mut enter =
        NodeDef { name: "enter".into(), ..node("Enter", &[], &[("frame_name", "test_frame".into())]) };
    assert_eq!(node_for_error(&enter.name), "{{node enter}}");
    add_prefix_and_suffix(&mut enter, "prefix/", "/suffix");
    assert_eq!(enter.name, "prefix/enter/suffix");
    assert_eq!(Attrs::new(&enter, None).str("frame_name"), Ok("prefix/test_frame/suffix"));
}

#[test]
fn specs_with_defaults_references_and_implied_minimums() {
    let attrs = [
        "N: int",
        "L: list( {float, } )",
        "s: shape = { unknown_rank: true }",
        "k: list(int) >= 0 = [1,2]",
        "m: int>=-1=3",
    ];
    let want = "Op<name=A>B; signature=x:Ref(N*float), h:resource -> y:; attr=N:int,min=1; attr=L:list(type),min=1,allowed=[DT_FLOAT]; \
        attr=s:shape,default=<unknown>; attr=k:list(int),default=[1, 2],min=0; attr=m:int,default=3,min=-1; is_stateful=true>";
    assert_eq!(summarize_op(&op("A>B", &["x: Ref(N * float32)", "h: resource"], &["y: L"], &attrs)), want);
}

#[test]
fn faulty_specs_say_where() {
    for (spec, want) in [
        ("9: int", "Trouble parsing '<name>:'"),
        ("a: {}", "Trouble parsing type string at '{}'"),
        ("a: {flaot}", "Unrecognized type string 'flaot'"),
        ("a: type = int32", "Could not parse default value 'int32'"),
        ("a: list(int) = 1", "Could not parse default value '1'"),
        ("a: float >= 1", "Extra '>= 1' unparsed at the end"),
        ("a: int >= 2 = 1", "Value for attr 'a' of 1 must be at least minimum 2"),
    ] {
        assert_eq!(
            OpBuilder::new("X").attr(spec).build().unwrap_err().0,
            format!("{want} from Attr(\"{spec}\") for Op X")
        );
    }
    assert_eq!(
        OpBuilder::new("X").output("o: T").build().unwrap_err().0,
        "Reference to unknown attr 'T' from Output(\"o: T\") for Op X"
    );
    assert!(OpBuilder::new("lower").build().is_err());
}
