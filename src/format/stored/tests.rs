use crate::format::{self, Model, Variable};
use crate::tensor::{Tensor, TensorHandle};
use crate::testing;

#[test]
fn strings_have_a_size() {
    let words = format!("'{}', 'abc'", "x".repeat(2045));
    let source = format!(
        "words = Const() dtype=string value={{tensor {{ dtype: DT_STRING tensor_shape {{ dim {{ size: 2 }} }} string_val: [{words}] }}}}"
    );
    assert_eq!(Model::from(testing::graph(&source)).size().string_bytes, 2048);
    for command in ["summary", "tensors", "ls"] {
        let shown = testing::run(&mut testing::workspace(&source), command);
        assert!(shown.contains(&crate::report::byte_size(2048)), "{shown}");
    }
}

#[test]
fn an_unused_copy_of_a_weight_is_no_parameter() {
    let graph = testing::text(
        "used = VariableV2() dtype=float shape=[3]\n other = VariableV2() dtype=float shape=[3]\n y = Neg(used) T=float",
    );
    let signature = "signature_def { key: 's' value { outputs { key: 'y' value { name: 'y:0' } } } }";
    let parameters = |other: [f32; 3]| {
        let text = format!("graph_def {{ {graph} }} {signature}").into_bytes();
        let model = format::open_bytes("absent".as_ref(), text.into(), &Default::default()).unwrap();
        let variable = |(key, values): (&str, [f32; 3])| {
            Variable::new(key, TensorHandle::new(Tensor::new(values.to_vec()).unwrap()))
        };
        model
            .with_variables([("used", [1.0, 2.0, 3.0]), ("other", other)].map(variable).into())
            .size()
            .parameters
    };
    assert_eq!(parameters([1.0, 2.0, 3.0]), 3);
    assert_eq!(parameters([1.0, 2.0, 4.0]), 6);
}
