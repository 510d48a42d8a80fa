"""Every span attribute's name. These are public, and stored in users' logs."""

from openinference.semconv.trace import OpenInferenceSpanKindValues, SpanAttributes

SCOPE = "runnerup"
SPAN = "tool_selection"
REVIEW_SPAN = "tool_review"
DECISION_KIND = OpenInferenceSpanKindValues.DECISION.value

SPAN_KIND = SpanAttributes.OPENINFERENCE_SPAN_KIND
SYSTEM = SpanAttributes.DECISION_SYSTEM
PROVIDER = SpanAttributes.DECISION_PROVIDER
MODEL_NAME = SpanAttributes.DECISION_MODEL_NAME
REQUEST_MODEL_NAME = SpanAttributes.DECISION_REQUEST_MODEL_NAME
RESPONSE_MODEL_NAME = SpanAttributes.DECISION_RESPONSE_MODEL_NAME
INPUT_TOKENS = SpanAttributes.DECISION_TOKEN_COUNT_INPUT
OUTPUT_TOKENS = SpanAttributes.DECISION_TOKEN_COUNT_OUTPUT
INPUT_VALUE = SpanAttributes.INPUT_VALUE
INPUT_MIME_TYPE = SpanAttributes.INPUT_MIME_TYPE
OUTPUT_VALUE = SpanAttributes.OUTPUT_VALUE
OUTPUT_MIME_TYPE = SpanAttributes.OUTPUT_MIME_TYPE
SESSION_ID = SpanAttributes.SESSION_ID
USER_ID = SpanAttributes.USER_ID
METADATA = SpanAttributes.METADATA
TAGS = SpanAttributes.TAG_TAGS
ERROR_TYPE = "error.type"

OPTIONS = "tool_selection.options"
WRITES = "tool_selection.writes"
PROBABILITIES = "tool_selection.probabilities"
PROBABILITY_SOURCE = "tool_selection.probability_source"
LEFT_OUT = "tool_selection.left_out"
CHOICE = "tool_selection.choice"
RUNNER_UP = "tool_selection.runner_up"
CONFIDENCE = "tool_selection.confidence"
MARGIN = "tool_selection.margin"
CALLED = "tool_selection.called"
CALLED_PROBABILITY = "tool_selection.called_probability"
FIRST_CALLED = "tool_selection.first_called"
DISCARDED_INPUT_TOKENS = "tool_selection.discarded_input_tokens"
DISCARDED_OUTPUT_TOKENS = "tool_selection.discarded_output_tokens"
AGREED = "tool_selection.agreed"
OUTCOME = "tool_selection.outcome"
BLOCKED_BY = "tool_selection.blocked_by"
ARM = "tool_selection.arm"
CONVERSATION = "tool_selection.conversation"
MODE = "tool_selection.mode"
THRESHOLD = "tool_selection.threshold"
STEP = "tool_selection.step"
OPENING = "tool_selection.opening"
FITTED_ON = "tool_selection.fitted_on"
POINT = "tool_selection.point"
AGENT = "tool_selection.agent"
SEVERAL = "tool_selection.several"
FRAMEWORK = "tool_selection.framework"
CHAT_MODEL = "tool_selection.chat_model"
LOADING_SECONDS = "tool_selection.loading_seconds"
CONTENT_CUT = "tool_selection.content_cut"
SETUP = "tool_selection.setup"

REVIEW_TOOL = "tool_review.tool"
REVIEW_CALL_ID = "tool_review.call_id"
REVIEW_DOUBT = "tool_review.doubt"
REVIEW_REASON = "tool_review.reason"
REVIEW_OUTCOME = "tool_review.outcome"
REVIEW_THRESHOLD = "tool_review.threshold"
REVIEW_ARM = "tool_review.arm"
REVIEW_CONVERSATION = "tool_review.conversation"
REVIEW_FRAMEWORK = "tool_review.framework"
REVIEW_CONTENT_CUT = "tool_review.content_cut"
