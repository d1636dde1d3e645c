package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"carillon/web"
)

const benchJob = `{"name":"order-%d","url":"https://example.com/orders/17/remind","enabled":true,"requestMethod":1,` +
	`"schedule":{"at":4000000000},"extendedData":{"body":"{\"order\":17,\"kind\":\"reminder\"}"}}`

// direct calls the server's handler with no socket, so that a profile shows only the node's own work.
func direct(b *testing.B) func(method, path, body string) {
	s := newSite(b, web.Config{})
	handler := web.NewServer(s.node.Service, web.Config{}).Handler
	header := http.Header{"Authorization": {"Bearer " + s.node.AdminKey}}
	b.ReportAllocs()
	return func(method, path, body string) {
		request, answer := must(http.NewRequest(method, path, strings.NewReader(body))), httptest.NewRecorder()
		request.Header, request.RemoteAddr = header, "127.0.0.1:1"
		if handler.ServeHTTP(answer, request); answer.Code != http.StatusOK {
			b.Errorf("%s %s: %s", method, path, answer.Body)
		}
	}
}

func BenchmarkCreate(b *testing.B) {
	send := direct(b)
	body := `{"job":` + strings.Replace(benchJob, "order-%d", "", 1) + `}`
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			send(http.MethodPut, "/jobs?strict=true", body)
		}
	})
}

// BenchmarkLists works on 1,000 jobs, so a millisecond is a microsecond for each.
func BenchmarkLists(b *testing.B) {
	jobs := make([]string, 1000)
	for i := range jobs {
		jobs[i] = fmt.Sprintf(benchJob, i)
	}
	list := `{"jobs":[` + strings.Join(jobs, ",") + `]}`
	for _, call := range [][3]string{{"POST", "/jobs/apply", list}, {"GET", "/jobs"}, {"GET", "/jobs/export"}} {
		b.Run(call[1][1:], func(b *testing.B) {
			send := direct(b)
			send(http.MethodPost, "/jobs/apply", list)
			for b.Loop() {
				send(call[0], call[1], call[2])
			}
		})
	}
}

const benchTimer = `"at":%d,"url":"https://example.com/orders/17/remind","body":"{\"order\":17,\"kind\":\"reminder\"}"`

func BenchmarkSetTimer(b *testing.B) {
	send, body := direct(b), fmt.Sprintf(`{"timer":{`+benchTimer+`}}`, time.Now().Unix()+86400)
	var n atomic.Int64
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			send(http.MethodPut, fmt.Sprint("/timers/order-", n.Add(1)), body)
		}
	})
}

// BenchmarkSetTimers sets 1,000 new timers, so a millisecond is a microsecond for each.
func BenchmarkSetTimers(b *testing.B) {
	send, timers := direct(b), make([]string, 1000)
	for i := range timers {
		timers[i] = fmt.Sprintf(`{"name":"order-BATCH-%d",`+benchTimer+`}`, i, time.Now().Unix()+86400)
	}
	list := `{"timers":[` + strings.Join(timers, ",") + `]}`
	for n := 0; b.Loop(); n++ {
		send(http.MethodPost, "/timers", strings.ReplaceAll(list, "BATCH", fmt.Sprint(n)))
	}
}
