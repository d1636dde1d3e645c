package protocol

import (
	"slices"

	"carillon/job"
	"carillon/protocol/chronos"
)

// toException picks the exception for err. declared lists the codes for which the method has an
// exception of its own; any other failure is an InternalError.
func toException(err error, declared ...job.Code) error {
	if code := job.AsError(err).Code; slices.Contains(declared, code) {
		switch code {
		case job.CodeInvalid:
			return &chronos.InvalidArguments{}
		case job.CodeNotFound:
			return &chronos.ResourceNotFound{}
		case job.CodeForbidden, job.CodeLimit, job.CodeConflict:
			return &chronos.Forbidden{}
		}
	}
	return &chronos.InternalError{}
}

// fromException puts a peer's exception into words, and passes on any other error or nil.
func fromException(err error) error {
	switch err.(type) { //nolint:errorlint // Generated clients return exceptions unwrapped.
	case *chronos.InvalidArguments:
		return job.Errorf(job.CodeInvalid, "the Thrift service refused the arguments")
	case *chronos.ResourceNotFound:
		return job.Errorf(job.CodeNotFound, "the Thrift service found no such thing")
	case *chronos.Forbidden:
		return job.Errorf(job.CodeForbidden, "the Thrift service forbids this")
	case *chronos.InternalError:
		return job.Errorf(job.CodeInternal, "the Thrift service failed; its log may say why")
	}
	return err
}
