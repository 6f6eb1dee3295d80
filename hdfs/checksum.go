package hdfs

import (
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
)

const checksumChunk = 512

// Checksum reads the file, and returns the checksum that HDFS gives the same content at
// the same block size: an MD5 of each block's MD5 of the CRC32C of each 512 bytes.
func (f *File) Checksum() (algorithm string, sum []byte, err error) {
	chunkSize, crc, chunksPerBlock := checksumChunk, "CRC32C", max(f.entry.BlockSize/checksumChunk, 1)
	in := &stream{file: f} // so that the position of Read neither matters nor moves
	table := crc32.MakeTable(crc32.Castagnoli)
	var blockSums, word []byte
	chunk, block := make([]byte, checksumChunk), md5.New()
	for left, chunks := f.size, int64(1); left > 0; left, chunks = left-checksumChunk, chunks+1 {
		chunk = chunk[:min(left, checksumChunk)]
		if _, err := io.ReadFull(in, chunk); err != nil {
			return "", nil, err
		}
		word = binary.BigEndian.AppendUint32(word[:0], crc32.Checksum(chunk, table))
		if block.Write(word); chunks%chunksPerBlock == 0 || left <= checksumChunk {
			blockSums = block.Sum(blockSums)
			block.Reset()
		}
	}
	if len(blockSums) <= md5.Size {
		chunksPerBlock = 0
	}
	if f.size == 0 {
		chunkSize, crc = 0, "CRC32"
	}
	padded := 32 // HDFS digests the whole of a buffer that grows by doubling
	for padded < len(blockSums) {
		padded *= 2
	}
	whole := md5.Sum(append(blockSums, make([]byte, padded-len(blockSums))...))
	sum = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(chunkSize)), uint64(chunksPerBlock))
	return fmt.Sprintf("MD5-of-%dMD5-of-%d%s", chunksPerBlock, chunkSize, crc), append(sum, whole[:]...), nil
}
