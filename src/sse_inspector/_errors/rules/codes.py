"""What providers' codes and types mean."""

from ..failure import Category as C


def _codes(*rows: tuple[C, str]) -> dict[str, C]:
    """Codes match whatever their case, underscores and hyphens."""
    return {name.lower().replace("_", ""): kind for kind, names in rows for name in names.split()}


SPECIFIC_CODES = _codes(
    (C.AUTHENTICATION, "invalid_api_key invalid_authentication account_deactivated"),  # OpenAI
    (
        C.AUTHENTICATION,
        "API_KEY_INVALID API_KEY_EXPIRED ACCESS_TOKEN_EXPIRED invalid_grant",
    ),  # Google
    (C.AUTHENTICATION, "UnrecognizedClientException ExpiredTokenException"),  # Bedrock
    (C.AUTHENTICATION, "InvalidSignatureException IncompleteSignature InvalidClientTokenId"),
    (C.AUTHENTICATION, "wrong_api_key expired_key token_not_found_in_db"),  # Cerebras, LiteLLM
    (C.PERMISSION, "unsupported_country_region_territory model_terms_required"),  # OpenAI, Groq
    (C.PERMISSION, "data_residency_mismatch"),  # OpenAI
    (C.PERMISSION, "organization_restricted"),  # Groq
    (C.PERMISSION, "key_model_access_denied team_model_access_denied"),  # LiteLLM
    (C.QUOTA, "insufficient_quota billing_hard_limit_reached billing_not_active"),  # OpenAI
    (C.QUOTA, "usage_limit_reached usage_not_included"),  # OpenAI
    (C.QUOTA, "credit_balance_exhausted organization_usage_limit_exceeded"),  # Codex
    (C.QUOTA, "organization_spend_limit_exceeded project_spend_limit_exceeded"),  # Codex
    (C.QUOTA, "SetLimitExceeded AccountQuotaExceeded AccountOverdueError"),  # Volcengine
    (C.QUOTA, "GoUsageLimitError FreeUsageLimitError CreditsError"),  # OpenCode
    (C.QUOTA, "billing_error enforced_spend_limit_reached"),  # Anthropic
    (C.QUOTA, "budget_exceeded blocked_api_access BILLING_DISABLED"),  # LiteLLM, Groq, Google
    (C.QUOTA, "exceeded_current_quota_error"),  # Moonshot
    (C.QUOTA, "Arrearage AllocationQuota.FreeTierOnly PrepaidBillOverdue"),  # DashScope
    (C.QUOTA, "PostpaidBillOverdue"),  # DashScope
    (C.QUOTA, "openrouter_key_limit"),  # OpenRouter
    (C.CONTEXT_LENGTH, "context_length_exceeded exceed_context_size_error"),  # OpenAI, llama.cpp
    (C.CONTEXT_LENGTH, "too_many_prompt_tokens"),  # Perplexity
    (C.CONTENT_FILTER, "content_filter ResponsibleAIPolicyViolation"),  # Azure
    (C.CONTENT_FILTER, "content_policy_violation moderation_blocked bio_policy"),  # OpenAI
    (C.CONTENT_FILTER, "cyber_policy misalignment_policy_violation"),  # OpenAI, Codex
    (C.CONTENT_FILTER, "image_content_policy_violation"),  # OpenAI
    (C.CONTENT_FILTER, "data_inspection_failed refusal"),  # DashScope, OpenRouter
    (C.CONTENT_FILTER, "censorship_blocked"),  # StepFun
    (C.NOT_FOUND, "model_not_found DeploymentNotFound unknown_model"),  # OpenAI, Azure
    (C.NOT_FOUND, "model_decommissioned invalid_model"),  # Groq, Mistral
    (C.NOT_FOUND, "model_not_available model_not_supported"),  # Together, Copilot
    (C.NOT_FOUND, "previous_response_not_found"),  # OpenAI
    (C.NOT_FOUND, "ResourceNotFoundException"),  # Bedrock
    (C.ENDPOINT, "unknown_url UnknownOperationException"),  # OpenAI, Bedrock
    (C.PAYLOAD_TOO_LARGE, "request_too_large payload_too_large"),  # Anthropic, OpenRouter
    (C.VALIDATION, "invalid_encrypted_content"),  # OpenAI; LiteLLM calls it a policy violation.
    (C.RATE_LIMIT, "rate_limit_exceeded RateLimitReached too_many_requests"),  # OpenAI, Azure
    (C.RATE_LIMIT, "ThrottlingException ServiceQuotaExceededException"),  # Bedrock
    (C.RATE_LIMIT, "token_quota_exceeded request_quota_exceeded"),  # Cerebras
    (C.TIMEOUT, "ModelTimeoutException vector_store_timeout"),  # Bedrock, OpenAI
    (C.NETWORK, "websocket_connection_limit_reached"),  # OpenAI: a new connection works.
    (C.UPSTREAM, "overloaded_error server_is_overloaded"),  # Anthropic, OpenAI
    (C.UPSTREAM, "engine_overloaded_error over_capacity capacity_exceeded"),  # Moonshot, Groq
    (C.UPSTREAM, "ModelNotReadyException provider_unavailable"),  # Bedrock, OpenRouter
    (C.UPSTREAM, "no_capacity flex_unavailable"),  # Azure, OpenAI
)


# These count only when there is no status at all, as in most errors inside a stream.
GENERIC_CODES = _codes(
    (C.AUTHENTICATION, "authentication_error authentication auth_error unauthorized"),
    (C.AUTHENTICATION, "UNAUTHENTICATED"),  # Google
    (C.PERMISSION, "permission_error PERMISSION_DENIED forbidden AccessDeniedException"),
    (C.QUOTA, "payment_required quota_exceeded"),
    (C.VALIDATION, "invalid_request_error invalid_request BadRequestError bad_request"),
    (C.VALIDATION, "INVALID_ARGUMENT FAILED_PRECONDITION OUT_OF_RANGE"),  # Google
    (C.VALIDATION, "validation validation_error ValidationException"),  # TGI, Bedrock
    (C.VALIDATION, "invalid_prompt invalid_value invalid_image tool_use_failed"),  # OpenAI, Groq
    (C.VALIDATION, "invalid_image_format invalid_base64_image invalid_image_url"),  # OpenAI
    (C.VALIDATION, "invalid_image_mode image_too_large image_too_small image_file_too_large"),
    (C.VALIDATION, "image_parse_error unsupported_image_media_type empty_image_file"),
    (C.VALIDATION, "failed_to_download_image image_file_not_found"),
    (C.NOT_FOUND, "not_found_error NOT_FOUND"),
    (C.RATE_LIMIT, "rate_limit_error rate_limited slow_down RESOURCE_EXHAUSTED"),
    (C.TIMEOUT, "timeout timeout_error request_timeout DEADLINE_EXCEEDED"),
    (C.UPSTREAM, "UNAVAILABLE unavailable_error service_unavailable service_unavailable_error"),
    (C.UPSTREAM, "ServiceUnavailableException upstream_error bad_gateway gateway_timeout"),
    (C.SERVER, "server_error api_error INTERNAL internal_error internal_server_error"),
    (C.SERVER, "InternalServerException"),  # Bedrock
)
