package history

import (
	"testing"

	"carillon/codec/codectest"
	"carillon/job"
)

func TestGoldenSchema(t *testing.T) {
	codectest.CheckSchema(t, "testdata/schema.txt",
		codectest.RootOf[job.Run]("run"), codectest.RootOf[job.Alert]("alert"), codectest.RootOf[savedResponse]("response"),
		codectest.RootOf[state]("coverage"), codectest.RootOf[ExportRequest]("page-request"), codectest.RootOf[Page]("page"))
}
