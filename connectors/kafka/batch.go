package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tiebeam/tiebeam/internal/broker"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batchEncoder makes record batches by hand, since the client chooses its own
// producer id and sequence numbers.
type batchEncoder struct {
	compressor      kgo.Compressor
	record, records []byte
	compressed      bytes.Buffer
}

// encode takes messages up to a size, but at least one. Before counts those of the series so far.
func (e *batchEncoder) encode(series broker.Series, before uint64, messages [][]byte, size int) (encoded []byte, count int) {
	for e.records = e.records[:0]; count < len(messages); count++ {
		label := kmsg.Header{Key: labelHeader, Value: []byte(series.Label(before + uint64(count) + 1))}
		e.record = (&kmsg.Record{OffsetDelta: int32(count), Value: messages[count], Headers: []kmsg.Header{label}}).AppendTo(e.record[:0])
		body := e.record[1:] // without the length, which was left at 0
		if count > 0 && len(e.records)+len(body) > size {
			break
		}
		e.records = append(binary.AppendVarint(e.records, int64(len(body))), body...)
	}
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: int32(count - 1), FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: series.Origin.Producer, ProducerEpoch: series.Origin.Epoch, FirstSequence: int32(before & sequenceMask),
		NumRecords: int32(count), Records: e.records,
	}
	e.compressed.Reset()
	if smaller, codec := e.compressor.Compress(&e.compressed, e.records); codec > 0 && len(smaller) < len(e.records) {
		batch.Records, batch.Attributes = smaller, int16(codec)
	}
	// The length and the checksum each cover what follows them.
	const lengthAt, checksumAt = 8, 17
	encoded = batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded)-lengthAt-4))
	binary.BigEndian.PutUint32(encoded[checksumAt:], crc32.Checksum(encoded[checksumAt+4:], castagnoli))
	return encoded, count
}
