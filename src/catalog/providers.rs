//! Where ops that TensorFlow itself lacks come from.

const OPENCV_LAYERS: &[&str] = &["PriorBox", "DetectionOutput", "Flatten", "L2Normalize"];

/// The starts of op names, and what to say of an op that has one.
#[rustfmt::skip]
const PROVIDERS: &[(&[&str], &str, &str)] = &[
    (
        &[
            "TFText>", "Sentencepiece", "TFSentencepiece", "Wordpiece", "FastWordpiece", "FastBertNormalize", "RegexSplit",
            "CaseFoldUTF8", "NormalizeUTF8", "WhitespaceTokenize", "UnicodeScriptTokenize", "ConstrainedSequence",
            "SentenceFragments", "SplitMergeTokenize", "TokenizerFromLogits", "MaxSpanningTree", "RougeL", "FindSourceOffsets",
        ],
        "it comes from the tensorflow-text package",
        "install tensorflow-text and `import tensorflow_text` before loading",
    ),
    (&["Addons>"], "it comes from the tensorflow-addons package", "install tensorflow-addons and call `tfa.register_all()` before loading"),
    (&["SimpleML"], "it comes from the tensorflow-decision-forests package", "install it and `import tensorflow_decision_forests` before loading"),
    (&["IO>"], "it comes from the tensorflow-io package", "install tensorflow-io and `import tensorflow_io` before loading"),
    (&["TFRA>"], "it comes from the tensorflow-recommenders-addons package", "install and import that package before loading"),
    (&["Scann>"], "it comes from the scann package", "install scann and `import scann` before loading"),
    (&["Tfq"], "it comes from the tensorflow-quantum package", "install it and `import tensorflow_quantum` before loading"),
    (&["Horovod"], "it comes from Horovod's distributed training", "`import horovod.tensorflow` before loading, or extract the inference graph"),
    (&["Neuron"], "the model was compiled for AWS Inferentia by tensorflow-neuron", "load it with that package, or get the uncompiled model"),
    (
        &["TRTEngineOp", "CreateTRTResource", "InitializeTRTResource", "SerializeTRTResource", "GetCalibrationDataOp"],
        "the model was converted for TensorRT",
        "load it with a TensorFlow built with TensorRT, or get the unconverted model",
    ),
    (
        &["RangeEncode", "RangeDecode", "UnboundedIndexRange", "PmfToQuantizedCdf", "EntropyEncode", "EntropyDecode", "CreateRange"],
        "it comes from the tensorflow-compression package",
        "install it and `import tensorflow_compression` before loading",
    ),
    (
        &[
            "GatherTree", "Resampler", "ImageConnectedComponents", "AdjustHsvInYiq", "FusedConv2DBiasActivation", "SparseFeatureCross",
            "DecisionTree", "TreePredictions", "TreeIsInitialized", "CreateTreeVariable", "FertileStats", "GradientTrees",
        ],
        "it comes from tf.contrib, which only TensorFlow 1 has",
        "load it with TensorFlow 1.15 after importing the tf.contrib module that defines it",
    ),
    (&["TFLite_"], "it exists only in TensorFlow Lite", "this graph is meant for the TensorFlow Lite converter"),
    (&["Prelu", "FusedDepthwiseConv2dNative"], "it exists only in TensorFlow.js", "run the model there, or get the one that it was converted from"),
    (
        OPENCV_LAYERS,
        "it is a layer of OpenCV's dnn module",
        "this file is a config for OpenCV, which reads it together with the frozen graph",
    ),
    (&["aten::", "prim::", "onnx::", "IO Node"], "it is PyTorch's", "this graph was written for TensorBoard to draw; TensorFlow cannot run it"),
];

/// Where an op comes from, and what to do.
pub(crate) fn provider(op: &str) -> Option<(&'static str, &'static str)> {
    PROVIDERS.iter().find(|row| row.0.iter().any(|start| op.starts_with(start))).map(|row| (row.1, row.2))
}

/// Whether an op is one that only OpenCV's configs have.
pub(crate) fn is_opencv_layer(op: &str) -> bool {
    OPENCV_LAYERS.contains(&op)
}
