//! Files, queues, datasets and summaries. None of these has a kernel: a model is data, and evaluating
//! one never lets it reach outside the process.

use super::prelude::*;

pub static ROWS: &[Row] = &[
    like(
        "ScalarSummary HistogramSummary ImageSummary AudioSummary AudioSummaryV2 MergeSummary
         TensorSummary TensorSummaryV2 SummaryWriter ShardedFilename ShardedFilespec ReadFile Timestamp
         QueueSize QueueIsClosed QueueIsClosedV2 ReaderRead ReaderReadV2 ReaderNumRecordsProduced
         ReaderNumRecordsProducedV2 ReaderNumWorkUnitsCompleted ReaderNumWorkUnitsCompletedV2
         ReaderSerializeState ReaderSerializeStateV2 TFRecordReaderV2 TextLineReaderV2 WholeFileReaderV2
         FixedLengthRecordReaderV2 IdentityReaderV2 MutexV2 MutexLock StageSize GetSessionHandle
         GetSessionHandleV2",
        "-> []",
    ),
    like(
        "Iterator IteratorV2 OneShotIterator AnonymousIterator AnonymousIteratorV2 AnonymousIteratorV3
         IteratorToStringHandle IteratorFromStringHandle IteratorFromStringHandleV2
         IteratorGetNextAsOptional DatasetCardinality DummySeedGenerator DummyMemoryCache",
        "-> []",
    ),
    like(
        "BatchDataset BatchDatasetV2 CacheDataset CacheDatasetV2 ConcatenateDataset FilterDataset
         FinalizeDataset FixedLengthRecordDataset FixedLengthRecordDatasetV2 FlatMapDataset
         GeneratorDataset InterleaveDataset MapAndBatchDataset MapDataset MaxIntraOpParallelismDataset
         ModelDataset OptimizeDataset OptimizeDatasetV2 OptionsDataset PaddedBatchDataset
         PaddedBatchDatasetV2 ParallelBatchDataset ParallelInterleaveDataset ParallelInterleaveDatasetV2
         ParallelInterleaveDatasetV3 ParallelInterleaveDatasetV4 ParallelMapDataset ParallelMapDatasetV2
         ParseExampleDataset ParseExampleDatasetV2 PrefetchDataset PrivateThreadPoolDataset RangeDataset
         RepeatDataset ShardDataset ShuffleAndRepeatDataset ShuffleDataset ShuffleDatasetV2
         ShuffleDatasetV3 SkipDataset SparseTensorSliceDataset TFRecordDataset TFRecordDatasetV2
         TakeDataset TensorDataset TensorSliceDataset TextLineDataset UnbatchDataset WindowDataset
         ZipDataset CSVDataset GroupByWindowDataset ScanDataset TakeWhileDataset",
        "-> []",
    ),
    like(
        "FIFOQueue PaddingFIFOQueue RandomShuffleQueue PriorityQueue TFRecordReader TextLineReader
         WholeFileReader FixedLengthRecordReader IdentityReader Barrier ConditionalAccumulator
         SparseConditionalAccumulator",
        "-> [2]",
    ),
    like("MatchingFiles ReaderReadUpTo ReaderReadUpToV2", "-> [?]"),
    each("FIFOQueueV2 PaddingFIFOQueueV2 RandomShuffleQueueV2 PriorityQueueV2", queue),
    each("QueueDequeueV2 QueueDequeueManyV2 QueueDequeueUpToV2", dequeue),
    each(
        "IteratorGetNext IteratorGetNextSync DatasetToSingleElement ReduceDataset
         MultiDeviceIteratorGetNextFromShard",
        stated_outputs,
    ),
    like("QueueSizeV2", "~-> []"),
    like("DebugNanCount", "~-> [1]"),
    like("DebugNumericSummary", "~-> [?]"),
];

pub fn stated_outputs(site: &mut Site) -> Res<()> {
    let stated = site.attrs.shapes("output_shapes")?;
    ensure_runs!(
        stated.len() == site.outputs.len(),
        "`output_shapes` must be the same length as `output_types`"
    );
    site.set_from(0, stated);
    Ok(())
}

fn queue(site: &mut Site) -> Res<()> {
    let dtypes = site.attrs.dtypes("component_types")?;
    let shapes = site.attrs.shapes("shapes")?;
    site.set(0, Shape::scalar());
    site.beyond_importer()?;
    site.set_handle(0, dtypes.into_iter().zip(shapes));
    Ok(())
}

fn dequeue(site: &mut Site) -> Res<()> {
    let leading = match site.op {
        "QueueDequeueV2" => Shape::scalar(),
        "QueueDequeueManyV2" => shape([site.only_element(1)]),
        _ => shape([Unknown]),
    };
    let held =
        site.input(0).held.as_deref().filter(|held| held.len() == site.outputs.len()).unwrap_or_default();
    site.set_from(0, held.iter().map(|(_, each)| dims::chain(&leading, each)));
    Ok(())
}
