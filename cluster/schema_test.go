package cluster

import (
	"slices"
	"testing"

	"carillon/cluster/peer"
	"carillon/codec/codectest"
)

// messagesOf keys a method's types by its name, so that the name cannot change unseen either.
func messagesOf[Req, Resp any](m peer.Method[Req, Resp]) []codectest.Root {
	return []codectest.Root{codectest.RootOf[Req](string(m) + "/request"), codectest.RootOf[Resp](string(m) + "/response")}
}

func ordersOf[Req, Resp any](o operation[Req, Resp]) []codectest.Root {
	signed := messagesOf(o.method())[0]
	signed.Since = 2
	return append(messagesOf(o.version1()), signed)
}

func sinceVersion2(roots []codectest.Root) []codectest.Root {
	for i := range roots {
		roots[i].Since = 2
	}
	return roots
}

func TestGoldenSchema(t *testing.T) {
	codectest.CheckSchema(t, "testdata/schema.txt", slices.Concat(
		messagesOf(meetMethod), messagesOf(admitMethod), messagesOf(commitMethod), messagesOf(heartbeatMethod),
		messagesOf(reportMethod), ordersOf(removeOperation), ordersOf(drainOperation), ordersOf(upgradeOperation),
		ordersOf(rotateOperation), messagesOf(keyStepMethod), sinceVersion2(messagesOf(digestMethod)),
		sinceVersion2(messagesOf(logEndMethod)),
	)...)
}
