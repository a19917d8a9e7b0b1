/* What clients can take of the daemon. docs/http.md states each. */
#pragma once

#define HTTP_MAX_CONNECTIONS 64 /* of one listener; as many again are told that it is full */
#define HTTP_MAX_STREAMS 8
#define HTTP_MAX_QUERIES 4
#define HTTP_MAX_URL_BYTES 8192
#define HTTP_IDLE_SECONDS 30
#define HTTP_MAX_ANSWER_BYTES (128ULL << 20)
#define HTTP_MAX_UNSENT_BYTES (256ULL << 20) /* of all answers together */
#define HTTP_MAX_PATTERN_BYTES 256
#define HTTP_MAX_PATTERN_PLUSES 8
