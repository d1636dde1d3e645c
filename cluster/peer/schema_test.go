package peer

import (
	"testing"

	"carillon/codec/codectest"
)

func TestGoldenSchema(t *testing.T) {
	codectest.CheckSchema(t, "testdata/schema.txt",
		codectest.RootOf[Greeting]("greeting"), codectest.RootOf[request]("request"), codectest.RootOf[response]("response"))
}
