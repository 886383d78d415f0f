//! Where Keras 3 loses a padding mask that Keras 2 keeps.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::catalog::Category;
use crate::catalog::keras::Family;
use crate::format::keras::json::{class_of, is_network, items};
use crate::format::keras::mentions::{Mention, arguments};

/// The MultiHeadAttention layers that share a masked tensor with another call. Keras 3's takes the mask off the
/// tensor itself, so whatever reads it afterwards has none. `layers` are those of a functional model.
pub(super) fn mask_takers(layers: &[Value]) -> Vec<&str> {
    let mut masked = HashSet::default();
    let mut readers = HashMap::<_, usize>::default();
    let mut attended = Vec::new();
    for layer in layers {
        let name = layer["name"].as_str().unwrap_or_default();
        let mut is_given_mask = false;
        for call in items(&layer["inbound_nodes"]) {
            let data = arguments(call).into_iter().filter(|(key, _)| *key != Ok("attention_mask"));
            let tensors: HashSet<_> = data
                .flat_map(|(_, value)| Mention::all_in(value))
                .filter(|tensor| masked.contains(tensor.layer))
                .map(|tensor| (tensor.layer, tensor.call, tensor.output))
                .collect();
            for tensor in tensors {
                is_given_mask = true;
                *readers.entry(tensor).or_default() += 1;
                if Family::of(class_of(layer)) == Family::MultiHeadAttention {
                    attended.push((name, tensor));
                }
            }
        }
        if gives_mask(layer, is_given_mask) {
            masked.insert(name);
        }
    }
    attended.into_iter().filter(|(_, tensor)| readers[tensor] > 1).map(|(name, _)| name).collect()
}

/// Whether a layer's output has a mask. The parser limits how deep this goes.
fn gives_mask(layer: &Value, is_given_mask: bool) -> bool {
    let config = &layer["config"];
    if is_network(layer) {
        return items(&config["layers"])
            .iter()
            .fold(is_given_mask, |has_mask, inner| gives_mask(inner, has_mask));
    }
    let passes_it_on = match Family::of(class_of(layer)) {
        Family::Embedding => return config["mask_zero"] == true,
        _ if class_of(layer) == "Masking" => return true,
        Family::Bidirectional => config["layer"]["config"]["return_sequences"] == true,
        Family::Recurrent(_) | Family::Rnn => config["return_sequences"] == true,
        Family::Input | Family::SameShape | Family::Merge | Family::Concatenate => true,
        Family::EinsumDense | Family::Dot => false,
        family => {
            matches!(family.category(), Category::Product | Category::Normalization | Category::Activation)
        }
    };
    is_given_mask && passes_it_on
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::catalog::keras::Version;
    use crate::check::keras::{ObstacleKind, Review};
    use crate::format::keras::{Keras, Packaging};

    /// The layers that are warned of, in the file and in its mended copy.
    fn warned(mask_zero: bool, between: &str, pooled: &str) -> [Vec<String>; 2] {
        let layer = |class: &str, name: &str, input| {
            let config = json!({"name": name});
            json!({"class_name": class, "name": name, "config": config, "inbound_nodes": [[input]]})
        };
        let mut embedding = layer("Embedding", "words", json!(["ids", 0, 0, {}]));
        embedding["config"]["mask_zero"] = mask_zero.into();
        let layers = [
            embedding,
            layer(between, "shared", json!(["words", 0, 0, {}])),
            layer("MultiHeadAttention", "attention", json!(["shared", 0, 0, {"value": ["shared", 0, 0]}])),
            layer("GlobalAveragePooling1D", "mean", json!([pooled, 0, 0, {}])),
        ];
        let mut config =
            json!({"class_name": "Functional", "config": {"layers": layers, "output_layers": []}});
        [(); 2].map(|()| {
            let version = Some("2.15.0".into());
            let keras =
                Keras { packaging: Packaging::Hdf5, version, config: config.take(), ..Keras::default() };
            let review = Review::new(&keras, Some(Version::Three));
            config = review.config;
            let differing = review.obstacles.into_iter().filter(|found| found.kind == ObstacleKind::Differs);
            differing.map(|found| found.layer).collect()
        })
    }

    #[test]
    fn attention_takes_the_mask_from_a_tensor_that_it_shares() {
        assert_eq!(warned(true, "Dropout", "shared"), [["attention"]; 2]);
        for (mask_zero, between, pooled) in
            [(false, "Dropout", "shared"), (true, "Conv1D", "shared"), (true, "Dropout", "attention")]
        {
            assert_eq!(warned(mask_zero, between, pooled).concat(), [""; 0], "{between}, {pooled}");
        }
    }
}
