/* One function for each path. It answers, or fails with what request_refuse() is to say. */
#pragma once

#include "daemon/service/http/request.h"

int route_page(struct request *request, struct error *err);
int route_profile(struct request *request, struct error *err);
int route_stream(struct request *request, struct error *err);
int route_timeline(struct request *request, struct error *err);
int route_jvms(struct request *request, struct error *err);
int route_metrics(struct request *request, struct error *err);
int route_health(struct request *request, struct error *err);
