#pragma once

#include "agent/targets/s3/bucket.h"
#include "agent/targets/s3/xml.h"

namespace lockstep {

// Why the server would not do it, and what to do, with an errno where a file would have had one.
// It never holds a key.
Error explain_refusal(const Bucket& bucket, const std::string& what, unsigned status,
                      XmlAnswer answer, const HttpConnection& connection);

}  // namespace lockstep
