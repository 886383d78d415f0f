//! What Keras 2 refuses. It reads all that its own releases wrote, and next to nothing of Keras 3's.

use serde_json::Value;

use super::keras3::lacks_reset_after;
use super::{ObstacleKind, Place, Reviewer, unknown_settings};
use crate::catalog::keras::Version;
use crate::format::keras::json::class_of;

impl Reviewer {
    pub(super) fn load_in_keras_2(&mut self, json: &Value, place: Place) {
        let class = class_of(json);
        let mut causes = Vec::new();
        if lacks_reset_after(json) {
            causes
                .push(format!("A {class} from before reset_after has weights that its default does not fit"));
        }
        // A copy that was adapted for Keras 3 still names Keras 2 as its writer.
        if class == "MultiHeadAttention"
            && self.writer == Version::Two
            && json["config"].get("query_shape").is_none()
        {
            causes.push(format!("Keras 2's {class} needs a query_shape"));
        }
        if self.writer == Version::Three {
            let unknown = unknown_settings(Version::Two, place.kind, json);
            if !unknown.is_empty() {
                causes.push(format!("Keras 2's {class} does not take {}", unknown.join(", ")));
            }
            if class.ends_with("DTypePolicy") {
                causes.push("Keras 2 does not know Keras 3's dtype policies".into());
            } else if let Some(module) =
                json["module"].as_str().filter(|module| module.starts_with("keras.src."))
            {
                causes.push(format!("Keras 2 has no module {module}"));
            }
            if json["inbound_nodes"][0]["args"].is_array() {
                causes.push("Keras 2 does not read how Keras 3 connects layers".into());
            }
        }
        for cause in causes {
            self.note(ObstacleKind::Refused, place, cause).help = (self.writer == Version::Three).then_some(
                "load it in Keras 3, whose model.export('DIR') writes a SavedModel for other programs",
            );
        }
    }
}
