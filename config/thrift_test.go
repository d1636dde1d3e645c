package config

import "testing"

func TestThriftIsOffUntilItIsGivenAnAddress(t *testing.T) {
	equal(t, "by default", mustLoad(t, "", nil).ThriftAddr, Off)
	equal(t, "with only a list of clients", mustLoad(t, "", nil, "--thrift-allow", "10.0.0.0/8").ThriftAddr, Off)
	equal(t, "when given", mustLoad(t, "", nil, "--thrift-addr", "127.0.0.1:9090").ThriftAddr, "127.0.0.1:9090")
}
