package service

import (
	"testing"

	"carillon/codec/codectest"
	"carillon/job"
)

func TestGoldenSchema(t *testing.T) {
	codectest.CheckSchema(t, "testdata/schema.txt",
		codectest.RootOf[testOrder]("test-run/request"), codectest.RootOf[TestRun]("test-run/response"),
		codectest.RootOf[responseKey]("response/request"), codectest.RootOf[NodeFiles]("files/response"),
		codectest.RootOf[scriptOrder]("script/request"), codectest.RootOf[[]job.Key](adminsFile))
}
