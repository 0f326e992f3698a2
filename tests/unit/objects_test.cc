#include "agent/targets/s3/signer.h"
#include "agent/targets/s3/xml.h"
#include "common/target.h"
#include "tests/unit/support.h"

namespace lockstep {
namespace {

// The examples of "Signature Calculations for the Authorization Header" in Amazon S3's API
// reference.
std::string published_signature(const char* method, const std::string& key,
                                const std::map<std::string, std::string>& query,
                                std::map<std::string_view, std::string> headers,
                                std::string_view body = "") {
  pb::ObjectKeys keys;
  keys.set_access_key("AKIAIOSFODNN7EXAMPLE");
  keys.set_secret_key("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY");
  Signer signer(keys, "us-east-1");
  const std::string hash = signer.hash_of(std::as_bytes(std::span(body)));
  headers.insert({{"host", "examplebucket.s3.amazonaws.com"},
                  {"x-amz-content-sha256", hash},
                  {"x-amz-date", "20130524T000000Z"}});
  const auto sign = [&] {
    return signer.authorization({method, encode_path(key), encode_query(query), headers, hash});
  };
  const std::string first = sign();
  // The second uses the day's key again.
  EXPECT_EQ(sign(), first);
  return first.substr(first.rfind('=') + 1);
}

TEST(Signer, GivesAmazonsPublishedSignatures) {
  EXPECT_EQ(published_signature("GET", "/test.txt", {}, {{"range", "bytes=0-9"}}),
            "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
  EXPECT_EQ(published_signature("PUT", "/test$file.text", {},
                                {{"date", "Fri, 24 May 2013 00:00:00 GMT"},
                                 {"x-amz-storage-class", "REDUCED_REDUNDANCY"}},
                                "Welcome to Amazon S3."),
            "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
  EXPECT_EQ(published_signature("GET", "/", {{"lifecycle", ""}}, {}),
            "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
  EXPECT_EQ(published_signature("GET", "/", {{"prefix", "J"}, {"max-keys", "2"}}, {}),
            "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

TEST(Xml, ADeepOrBrokenAnswerIsNoAnswer) {
  std::string deep;
  for (int level = 0; level < 1'000'000; ++level) deep += "<a>";
  for (const std::string& text : {deep, std::string("<a><b></a"), std::string("plain")})
    EXPECT_EQ(parse_xml(text).root, "");
  EXPECT_EQ(parse_xml("\n <Error><Code>A&amp;B</Code></Error>").fields["Code"], "A&B");
}

TEST(BucketUrl, IsAllowedOnlyBeneathItsPrefixAndAtItsEndpoints) {
  const Target root = allowed_urls({"s3://b/in", "HTTP://One:80/", "https://two:9000"}).at(0);
  EXPECT_EQ(root.text(), "s3://b/in?endpoint=http://one;https://two:9000");
  EXPECT_TRUE(root.covers(parse_target("s3://b/in/x?endpoint=https://two:9000&region=r")));
  for (const char* other : {"s3://b/inner?endpoint=http://one", "s3://c/in?endpoint=http://one",
                            "s3://b/in?endpoint=http://one,http://two:9000"})
    EXPECT_FALSE(root.covers(parse_target(other))) << other;
  EXPECT_FALSE(allowed_urls({"s3://b"}).at(0).covers(parse_target("s3://b?endpoint=http://one")));
}

}  // namespace

}  // namespace lockstep
