package fsm

import "github.com/klauspost/compress/s2"

// fullPage is a page of a shelf that is held compressed, which takes a fraction of the memory since one user's changes
// are much alike. Nothing that replicas must agree on depends on the compressed bytes: a snapshot has pages as they read.
type fullPage struct {
	compressed []byte
	// Of what was compressed, so many bytes have been dropped, and then size are left.
	dropped, size int32
}

func compressPage(page []byte) fullPage {
	// The result is copied, since it comes with room for the worst case.
	return fullPage{compressed: append([]byte(nil), s2.Encode(nil, page)...), size: int32(len(page))}
}

// read returns the page, with room for so many more bytes.
func (p fullPage) read(spare int) []byte {
	page, err := s2.Decode(make([]byte, int(p.dropped+p.size)+spare), p.compressed)
	if err != nil {
		panic(err) // This process made it.
	}
	return page[p.dropped:]
}
