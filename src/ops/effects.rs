//! The ops that reach outside the process. `check` warns of them, and none has a kernel that does so.

use crate::schema::Attrs;

/// What running an op would do outside the process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Python,
    Reads,
    Writes,
    Network,
}

impl Effect {
    /// `attrs` is called only for the few ops whose effect depends on them.
    pub fn of<'a>(op: &str, attrs: impl Fn() -> Attrs<'a>) -> Option<Self> {
        let is_version =
            |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        let stem = op.rsplit_once('V').filter(|(_, digits)| is_version(digits)).map_or(op, |(stem, _)| stem);
        Some(match stem.trim_start_matches("Experimental") {
            "PyFunc" | "PyFuncStateless" | "EagerPyFunc" => Self::Python,
            "ReadFile"
            | "MatchingFiles"
            | "ImmutableConst"
            | "MatchingFilesDataset"
            | "TextLineDataset"
            | "TFRecordDataset"
            | "CSVDataset"
            | "FixedLengthRecordDataset"
            | "SqlDataset"
            | "LMDBDataset"
            | "LoadDataset"
            | "SnapshotDatasetReader"
            | "SnapshotChunkDataset"
            | "ListSnapshotChunksDataset"
            | "WholeFileReader"
            | "TextLineReader"
            | "TFRecordReader"
            | "FixedLengthRecordReader"
            | "LMDBReader"
            | "RecordInput"
            | "LoadAndRemapMatrix"
            | "GenerateVocabRemapping"
            | "Restore"
            | "RestoreSlice"
            | "InitializeTableFromTextFile" => Self::Reads,
            "WriteFile"
            | "SaveDataset"
            | "SnapshotDataset"
            | "DatasetToTFRecord"
            | "Save"
            | "SaveSlices"
            | "MergeV2Checkpoints"
            | "FileSystemSetConfiguration"
            | "CreateSummaryFileWriter"
            | "CreateSummaryDbWriter" => Self::Writes,
            "Print" if attrs().str("output_stream").is_ok_and(|stream| stream.starts_with("file://")) => {
                Self::Writes
            }
            "Rpc" | "TryRpc" | "RpcCall" | "RpcClient" | "RpcServer" | "DataServiceDataset"
            | "RegisterDataset" | "DistributedSave" => Self::Network,
            _ if op.starts_with("Debug") => match &attrs().list("debug_urls").ok()?.s[..] {
                [] => return None,
                urls if urls.iter().any(|url| url.starts_with(b"grpc")) => Self::Network,
                _ => Self::Writes,
            },
            _ => return None,
        })
    }
}
