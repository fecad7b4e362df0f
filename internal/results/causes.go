package results

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// The permissions that a request needs.
const (
	actionPut    = "s3:PutObject"
	actionGet    = "s3:GetObject"
	actionDelete = "s3:DeleteObject"
)

var (
	loginCodes  = []string{"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "TokenRefreshRequired", "Unauthorized"}
	regionCodes = []string{"AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "InvalidRegion", "InvalidRegionName"}
	// These pass, though they may come with a status of 400.
	failureCodes = []string{"InternalError", "ServiceUnavailable", "KMS.KMSInternalException", "KMS.DependencyTimeoutException", "KMS.KeyUnavailableException"}
	transitCodes = []string{"RequestTimeout", "RequestTimeoutException", "BadDigest", "IncompleteBody", "XAmzContentSHA256Mismatch", "ClientDisconnected"}

	expectedRegion = regexp.MustCompile(`expecting '([\w-]+)'`)
)

// A refusal is an answer of the bucket that only its operator can change.
type refusal struct{ error }

// Refused reports whether waiting is unlikely to cure err.
func Refused(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return refused
}

func refusesLogin(err error) bool {
	answer, answered := errors.AsType[smithy.APIError](err)
	return answered && slices.Contains(loginCodes, answer.ErrorCode())
}

// answerIn returns the response by which a server turned a request down, or nil.
func answerIn(err error) (response *smithyhttp.Response, code, message string) {
	failure, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failure.HTTPStatusCode() < http.StatusMultipleChoices {
		return nil, "", ""
	}
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		code, message = answer.ErrorCode(), answer.ErrorMessage()
	}
	return failure.Response, code, message
}

// passingCause explains an answer that another try may cure, and is "" for any other. The client retries just these.
func passingCause(status int, code string) string {
	switch _, throttled := retry.DefaultThrottleErrorCodes[strings.TrimPrefix(code, "KMS.")]; {
	case slices.Contains(loginCodes, code), status == http.StatusNotImplemented, status == http.StatusHTTPVersionNotSupported:
		return ""
	case throttled, strings.HasPrefix(code, "SlowDown"), status == http.StatusTooManyRequests:
		return "it is throttling requests; retry later, or lower --max-jobs"
	case status >= http.StatusInternalServerError, slices.Contains(failureCodes, code):
		return "its server is failing; retry later"
	case status == http.StatusRequestTimeout, slices.Contains(transitCodes, code):
		return "the request did not reach it whole; retry later, or check the network"
	case code == "OperationAborted", code == "ConditionalRequestConflict":
		return "another operation was in the way; retry later"
	default:
		return ""
	}
}

// explainBucket names the cause of a failed request, and its cure. Tenants read this, so it has the server's
// code but never its message, which can hold a key's id, a session token or the operator's account.
func explainBucket(action string, err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[loginError](err); ok {
		return failure
	}
	response, code, message := answerIn(err)
	if response == nil {
		return fmt.Errorf("cannot reach the bucket (%s); check the network, and the host in --results-bucket", plainCause(err))
	}
	status := response.StatusCode
	said := fmt.Sprintf("%d %.64s", status, cmp.Or(code, http.StatusText(status)))
	refuse := func(words string) error { return refusal{fmt.Errorf("the bucket answered %s: %s", said, words)} }
	if words := passingCause(status, code); words != "" {
		return fmt.Errorf("the bucket answered %s: %s", said, words)
	}
	switch denied := code == "AccessDenied" || code == "Forbidden"; {
	case code == "NoSuchKey":
		return fs.ErrNotExist
	case code == "NoSuchBucket":
		return refuse("there is no such bucket; create it, or correct --results-bucket")
	case code == "RequestTimeTooSkewed":
		return refuse("this node's clock is too far from the server's; set it right")
	case slices.Contains(loginCodes, code):
		return refuse("its login is wrong or has expired; give the node a valid one")
	case slices.Contains(regionCodes, code), status < http.StatusBadRequest:
		region := response.Header.Get("X-Amz-Bucket-Region")
		if match := expectedRegion.FindStringSubmatch(message); match != nil {
			region = match[1]
		}
		return refuse(fmt.Sprintf("it is in %.32s; correct the host and the ?region= of --results-bucket", cmp.Or(region, "another region")))
	case denied && strings.Contains(message, "kms:"):
		return refuse("the node lacks permission for its KMS key; allow kms:GenerateDataKey and kms:Decrypt")
	case denied && action == actionGet:
		return refuse("either the object is lost, or the node lacks the permission s3:GetObject; allow that and s3:ListBucket, without which S3 does not say which")
	case denied:
		return refuse("the node lacks the permission " + action + "; allow it")
	default:
		return refuse("check --results-bucket, and the bucket's own settings")
	}
}

// plainCause returns the part of a client's error that quotes no address and no body.
func plainCause(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok && answer.ErrorCode() != "" {
		return fmt.Sprintf("%.64s", answer.ErrorCode())
	}
	if response, _, _ := answerIn(err); response != nil {
		return fmt.Sprint("status ", response.StatusCode)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Error()
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure.Error()
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Error()
	}
	for _, plain := range []error{context.DeadlineExceeded, context.Canceled, http.ErrSchemeMismatch} {
		if errors.Is(err, plain) {
			return plain.Error()
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "the connection was closed"
	}
	return "no usable answer"
}
