//! Kernels against the values that TensorFlow 2.22 gives.

use super::*;
use crate::tensor::{DType, Shape};
use crate::testing::{graph, run, workspace};

/// Runs one op. Its inputs and outputs are literals with ` | ` between them.
#[track_caller]
fn check(op: &str, attrs: &str, inputs: &str, outputs: &str) {
    let graph = graph(&format!("y = {op}() {attrs}"));
    let node = graph.node(NodeId::new(0));
    let parse = |(text, dtype): (&str, DType)| parse_literal(text, dtype, &Shape::UNKNOWN, u64::MAX).unwrap();
    let dtypes = node.kind().signature().unwrap().inputs.dtypes();
    let inputs: Vec<_> = inputs.split(" | ").zip(dtypes).map(parse).collect();
    let node = NodeDef { op: op.into(), ..node.kind().to_def() };
    let results = run_op(&node, &inputs).unwrap();
    assert_eq!(results.len(), outputs.split(" | ").count());
    for (text, result) in outputs.split(" | ").zip(results) {
        let (dtype, expected) = (result.dtype(), parse((text, result.dtype())));
        let number = |tensor: &Tensor, at| tensor.data().number(dtype, at).unwrap();
        let is_close = |at| (number(&result, at) - number(&expected, at)).abs() < 1e-4;
        let is_near = dtype.is_float() && result.dims() == expected.dims() && (0..result.len()).all(is_close);
        assert!(is_near || result == expected, "{op} gave {result:?}, not {text}");
    }
}

#[test]
fn squaring_a_spectrum_convolves_a_signal_with_itself() {
    let source = crate::infer::tests::ints("length", &[1], &[3])
        + "x = Placeholder() dtype=float shape=[3]
           spectrum = RFFT(x, length)
           squared = Mul(spectrum, spectrum) T=complex64
           back = IRFFT(squared, length)
           y = Round(back) T=float
           size = ComplexAbs(squared)";
    let report = run(&mut workspace(&source), "eval y size --feed x=[1,2,0]");
    assert!(report.contains("[1. 4. 4.]") && report.contains("min 3  max 9"), "{report}");
}

#[test]
fn images_are_resampled() {
    check("ResizeBicubic", "T=float", "[[[[1],[2],[8]]]] | [1,4]", "[[[[1],[1.14062],[5.09375],[8.63281]]]]");
    check(
        "ResizeBicubic",
        "T=float half_pixel_centers=true",
        "[[[[1],[2],[8]]]] | [1,4]",
        "[[[[0.94776],[1.2058],[4.30964],[8.31343]]]]",
    );
    check("ResizeArea", "T=float", "[[[[1],[2],[8]]]] | [1,2]", "[[[[1.33333],[6]]]]");
    check(
        "ScaleAndTranslate",
        "T=float",
        "[[[[1],[2],[8]]]] | [1,2] | [1,0.75] | [0,0]",
        "[[[[0.52998],[5.23529]]]]",
    );
    check(
        "ScaleAndTranslate",
        "T=float kernel_type='gaussian'",
        "[[[[1],[2],[8]]]] | [1,2] | [1,0.75] | [0,0]",
        "[[[[1.42583],[4.79975]]]]",
    );
    check(
        "ScaleAndTranslate",
        "T=float kernel_type='mitchellcubic'",
        "[[[[1],[2],[8]]]] | [1,2] | [1,0.75] | [0,0]",
        "[[[[1.11964],[4.98417]]]]",
    );
    check(
        "CropAndResize",
        "T=float extrapolation_value=9.0",
        "[[[[1],[2],[8]]]] | [[0,0.25,1,1.25]] | [0] | [1,3]",
        "[[[[1.5],[5],[9]]]]",
    );
    check(
        "ExtractImagePatches",
        "T=float ksizes=(1,1,2,1) padding='SAME' rates=(1,1,1,1) strides=(1,1,2,1)",
        "[[[[1],[2],[8]]]]",
        "[[[[1,2],[8,0]]]]",
    );
    check(
        "MaxPoolWithArgmax",
        "T=float ksize=(1,1,2,1) padding='SAME' strides=(1,1,1,1)",
        "[[[[1],[2],[8]]]]",
        "[[[[2],[8],[8]]]] | [[[[1],[2],[2]]]]",
    );
    check(
        "CombinedNonMaxSuppression",
        "",
        "[[[[0,0,2,2]],[[0,0,2,1.75]]]] | [[[0.5,0.25],[0.75,0]]] | 2 | 3 | 0.5 | 0",
        "[[[0,0,1,1],[0,0,1,1],[0,0,0,0]]] | [[0.75,0.25,0]] | [[0,1,0]] | [2]",
    );
}

#[test]
fn the_generic_convolution_runs() {
    check(
        "Conv",
        "T=float strides=(1,1,1,1) padding='VALID' batch_dims=0",
        "[[[1],[2],[8]]] | [[[[1]],[[10]]]]",
        "[[[21],[82]]]",
    );
}

#[test]
fn text_becomes_tokens() {
    check("StringStrip", "", r#"[" a b\t"]"#, r#"["a b"]"#);
    check(
        "StaticRegexReplace",
        r"pattern='(\\w)[&&,]?' rewrite='<\\1>'",
        r#"["wörd, 1"]"#,
        r#"["<w>ö<r><d> <1>"]"#,
    );
    check("RegexFullMatch", "", r#"["ab","abc"] | "a|ab""#, "[true,false]");
    check("Substr", "T=int32 unit='UTF8_CHAR'", r#""wörd" | [1,-2,0] | [2,9,-1]"#, r#"["ör","rd",""]"#);
    check("AsString", "T=float fill='0' precision=1 width=6", "[-1.5,20]", r#"["-001.5","0020.0"]"#);
    check("AsString", "T=float scientific=true", "[1234]", r#"["1.234000e+03"]"#);
    check("StringSplitV2", "maxsplit=1", r#"[" a  b c",""] | """#, r#"[[0,0],[0,1]] | ["a","b c"] | [2,2]"#);
    check(
        "StringSplit",
        "skip_empty=false",
        r#"["a,,b"] | ",""#,
        r#"[[0,0],[0,1],[0,2]] | ["a","","b"] | [1,3]"#,
    );
    check(
        "StringNGrams",
        "left_pad='<' ngram_widths=(2) pad_width=-1 preserve_short_sequences=false right_pad='>' separator='-'",
        r#"["a","b","c"] | [0,2,3]"#,
        r#"["<-a","a-b","b->","<-c","c->"] | [0,3,5]"#,
    );
    check("ReduceJoin", "", r#"[["a","b"],["c","d"]] | [0,1]"#, r#""acbd""#);
}

#[test]
fn rows_are_counted_searched_and_padded() {
    check(
        "RaggedTensorToTensor",
        "T=int32 Tindex=int64 Tshape=int64 num_row_partition_tensors=1 row_partition_types=('ROW_SPLITS')",
        "-1 | [1,2,3] | 9 | [0,1,1,3]",
        "[[1,9],[9,9],[2,3]]",
    );
    check(
        "RaggedTensorToTensor",
        "T=int32 Tindex=int64 Tshape=int64 num_row_partition_tensors=2 row_partition_types=('FIRST_DIM_SIZE','VALUE_ROWIDS')",
        "[-1,1] | [1,2,3] | 9 | 3 | [0,0,2]",
        "[[1],[9],[3]]",
    );
    check("RaggedRange", "", "[0,5] | 3 | 2", "[0,2,2] | [0,2]");
    check("DenseBincount", "T=float Tidx=int32", "[[0,0],[1,5]] | 2 | []", "[[2,0],[0,1]]");
    check("LowerBound", "T=int32", "[[1,2,2]] | [[2,3]]", "[[1,3]]");
    check("UpperBound", "T=int32", "[[1,2,2]] | [[2,0]]", "[[3,0]]");
    check("MatrixDiagV3", "T=int32", "[1,2] | -1 | -1 | 2 | 7", "[[7,7],[1,7],[7,2]]");
    check("MatrixDiagPartV3", "T=int32", "[[1,2,3],[4,5,6]] | 1 | 0", "[2,6]");
    check("MatrixSetDiagV3", "T=int32", "[[1,2],[3,4]] | [8,9] | 0", "[[8,2],[3,9]]");
    check(
        "SparseTensorDenseMatMul",
        "T=float adjoint_b=true",
        "[[0,1]] | [2] | [2,2] | [[1,2],[3,4]]",
        "[[4,8],[0,0]]",
    );
    check(
        "QuantizeAndDequantizeV4",
        "T=float num_bits=3 range_given=true",
        "[-1,0.3,2] | -1 | 1",
        "[-1,0.33333,1]",
    );
}

#[test]
fn signals_are_transformed() {
    check(
        "AudioSpectrogram",
        "stride=1 window_size=3",
        "[[1],[2],[4],[3]]",
        "[[[4.5,3.3541,1.5],[5.25,3.75,0.75]]]",
    );
    check(
        "Mfcc",
        "dct_coefficient_count=2 filterbank_channel_count=3",
        "[[[1,4,9,2,7,3,5,8,6]]] | 8000",
        "[[[3.28239,-0.66314]]]",
    );
}

#[test]
fn stateless_numbers_are_tensorflow_s() {
    check(
        "StatelessRandomUniform",
        "Tseed=int32",
        "[5] | [-3,4]",
        "[0.30857,0.27514,0.93925,0.65613,0.2488]",
    );
    check("StatelessRandomNormal", "Tseed=int32 dtype=double", "[3] | [1,2]", "[-0.14231,0.74061,-1.46905]");
}

#[test]
fn the_largest_come_first_and_ties_keep_their_order() {
    check("TopKV2", "T=int32", "[[1,7,3,7,3],[5,4,3,2,9]] | 3", "[[7,7,3],[9,5,4]] | [[1,3,2],[4,0,1]]");
    check("TopKV2", "T=float", "[2,8] | 2", "[8,2] | [1,0]");
    check("Softmax", "T=float", "[[0,0],[1000,1001]]", "[[0.5,0.5],[0.26894,0.73106]]");
}
