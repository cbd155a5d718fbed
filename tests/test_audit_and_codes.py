import json

import pytest
from support import KEY

from sse_inspector import Category, Failure
from sse_inspector.audit import Audit
from sse_inspector.codes import ErrorCode, error_metadata, normalize_rate_limit

ENVELOPE = {"error": {"code": "oops", "message": f"Oops {KEY}"}}


@pytest.mark.parametrize(
    ("raw", "context", "retry_class", "issues"),
    [
        *((ENVELOPE, {"status": s}, "retryable", []) for s in (408, 425, 429, 502, 503, 504)),
        (ENVELOPE, {"retryable": True}, "retryable", []),
        (ENVELOPE, {"status": 500}, "unknown", []),
        (ENVELOPE, {"status": 409}, "non_retryable", []),
        (ENVELOPE, {"status": 503, "retryable": False}, "non_retryable", []),
        ({"code": "insufficient_quota", "message": "x"}, {"status": 429}, "non_retryable", []),
        (ENVELOPE, {"status": 400, "partial_output": True}, "unknown", []),
        ({}, {}, "unknown", ["missing-code", "missing-message"]),
        (ENVELOPE, {"status": "503"}, "unknown", ["invalid-status"]),
        (ENVELOPE, {"status": 600}, "unknown", ["invalid-status"]),
        (
            ENVELOPE,
            {"status": 429, "retry_after": 121},
            "retryable",
            ["retry-after-exceeds-budget"],
        ),
        (ENVELOPE, {"status": 401, "retryable": True}, "non_retryable", ["retry-contradiction"]),
        (
            ENVELOPE,
            {"status": 503, "partial_output": True},
            "unknown",
            ["partial-output-retry-unsafe"],
        ),
        (
            ENVELOPE,
            {"retryable": True, "side_effect_started": True},
            "unknown",
            ["side-effect-retry-unsafe"],
        ),
    ],
)
def test_audit_classes_and_issues(raw, context, retry_class, issues):
    audit = Audit()
    assert audit.normalize(raw, **context).retry_class == retry_class
    seen = audit.observe(raw, **context)
    assert (seen.accepted, seen.retry_class, seen.snapshot.observations) == (True, retry_class, 1)
    assert [issue.code for issue in seen.issues] == issues
    assert audit.finalize().valid == all(code.startswith("missing") for code in issues)
    assert "Oops" not in json.dumps(seen.to_dict())


@pytest.mark.parametrize(
    ("raw", "context", "code"),
    [
        ("text", {}, "invalid-envelope"),
        (ENVELOPE, {"retryable": "yes"}, "invalid-context"),
        (ENVELOPE, {"retry_after": "1"}, "invalid-context"),
        (ENVELOPE, {"partial_output": 1}, "invalid-context"),
    ],
)
def test_audit_rejects(raw, context, code):
    seen = Audit().observe(raw, **context)
    assert (seen.accepted, seen.issues[0].code, seen.snapshot.observations) == (False, code, 0)


def test_an_audit_is_bounded_and_can_be_sealed():
    audit = Audit(
        max_observations=2, max_issues=3, max_text_length=8, include_provider_message=True
    )
    assert audit.observe({"message": f"Oops {KEY}"}).failure.provider_message == "Oops [R…"
    audit.observe({})
    assert audit.observe(ENVELOPE).issues[0].code == "observation-limit"
    result = audit.finalize()
    assert (result.valid, [issue.observation for issue in result.issues]) == (False, [1, 2, 2])
    assert (result.snapshot.dropped_issues, result.snapshot.finalized) == (1, True)
    with pytest.raises(RuntimeError, match="finalized"):
        audit.observe(ENVELOPE)


@pytest.mark.parametrize(
    ("code", "aliases", "statuses", "categories", "transient"),
    [
        ("RATE_LIMIT_EXCEEDED", ["RATE_LIMITED", "rate_limit_error"], [429], "rate_limit", True),
        ("QUEUE_TIMEOUT", ["TIMEOUT", "TIMEOUT_ERROR"], [408, 504], "timeout", True),
        ("SERVICE_UNAVAILABLE", [], [503, 529], "upstream", True),
        ("PROVIDER_ERROR", [], [500, 502, 418], "server", True),
        ("PROTOCOL_ERROR", ["CONNECTION_ERROR"], [], "network stream", True),
        (
            "INVALID_INPUT",
            ["VALIDATION_ERROR"],
            [400, 409, 413, 422],
            "validation context_length content_filter payload_too_large",
            False,
        ),
        ("AUTHENTICATION_ERROR", ["AUTH_ERROR"], [401], "authentication", False),
        ("AUTHORIZATION_ERROR", ["FORBIDDEN", "PERMISSION_DENIED"], [403], "permission", False),
        ("JOB_NOT_FOUND", ["NOT_FOUND"], [404], "not_found endpoint", False),
        ("QUOTA_EXCEEDED", [], [402], "quota", False),
        ("ADAPTER_ERROR", ["UNKNOWN", "", "?", None, 5], [], "schema unknown aborted", False),
    ],
)
def test_canonical_codes(code, aliases, statuses, categories, transient):
    found = [ErrorCode.parse(text) for text in (code, *aliases)]
    found += [ErrorCode.from_status(status) for status in statuses]
    found += [ErrorCode.from_failure(Failure(Category(c), "http", "")) for c in categories.split()]
    assert set(found) == {code}
    assert ErrorCode(code).transient is transient


def test_metadata_holds_just_the_values_given():
    assert normalize_rate_limit({"limit": None}) is None
    limits = {"remaining": 0, "reset": None}
    assert error_metadata(retryable=False, rate_limit=limits, provider_error=ENVELOPE) == {
        "retryable": False,
        "rate_limit": {"remaining": 0},
        "provider_error": {"error": {"code": "oops", "message": "Oops [REDACTED]"}},
    }
