#include "controller/fleet/host_list.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "common/error.h"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> host_names(const std::vector<HostSpec>& hosts) {
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const HostSpec& host : hosts) names.push_back(host.name);
  return names;
}

std::string host_file_refusal(std::string_view text) {
  try {
    parse_host_file(text, "hosts");
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), ExitStatus::kBadInput);
    return error.what();
  }
  return "accepted";
}

TEST(HostList, ExpandsRangesInOrder) {
  EXPECT_THAT(
      host_names(parse_host_list("n[08-10,3], r[1-2]c[1-2]:7000,")),
      ElementsAre("n08", "n09", "n10", "n3", "r1c1:7000", "r1c2:7000", "r2c1:7000", "r2c2:7000"));
}

TEST(HostList, TellsIpv6FromRangesAndPorts) {
  const auto hosts = parse_host_list("::1,[::1]:7000,[fe80::2],me@10.0.0.[1-1]:9");
  ASSERT_EQ(hosts.size(), 4);
  EXPECT_EQ(hosts[0].address.with_port(), "[::1]:7440");
  EXPECT_EQ(hosts[1].address.with_port(), "[::1]:7000");
  EXPECT_EQ(hosts[2].address.host, "fe80::2");
  EXPECT_EQ(hosts[3].address.with_port(), "10.0.0.1:9");
  EXPECT_EQ(hosts[3].login, "me");
}

TEST(HostList, RefusesOneAgentTwice) { EXPECT_THROW(parse_host_list("a,A:7440"), Error); }

TEST(HostFile, ReadsSettingsHoweverTheyAreTyped) {
  const auto hosts =
      parse_host_file(
          "\xEF\xBB\xBF# it's ours\r\n\r\n a[1-2]\tDIR = \"/mnt/my #1\" Threads=4 rack=r1 # end\r\n"
          "b:7000 data=10.1.0.2 slots=2 max_slots=8\r",
          "hosts")
          .hosts;
  ASSERT_THAT(host_names(hosts), ElementsAre("a1", "a2", "b:7000"));
  EXPECT_EQ(hosts[1].directory, "/mnt/my #1");
  EXPECT_EQ(hosts[1].threads, 4);
  EXPECT_THAT(hosts[1].labels, ElementsAre(testing::Pair("rack", "r1")));
  EXPECT_EQ(hosts[2].data_address, "10.1.0.2");
  EXPECT_EQ(hosts[2].threads, 2);
  EXPECT_TRUE(hosts[2].labels.empty());
}

TEST(HostFile, CountsRepeatedLinesAsWorkers) {
  const auto hosts =
      parse_host_file("a /mnt /bin/iozone\nb /x /bin/iozone\na /mnt /bin/iozone", "f").hosts;
  ASSERT_THAT(host_names(hosts), ElementsAre("a", "b"));
  EXPECT_EQ(hosts[0].threads, 2);
  EXPECT_EQ(hosts[0].directory, "/mnt");
  EXPECT_EQ(hosts[1].threads, std::nullopt);
}

TEST(HostFile, PointsOutALabelThatLooksLikeASetting) {
  const auto notes = [](const char* text) { return parse_host_file(text, "hosts").notes; };
  EXPECT_THAT(notes("a thraeds=4\nb thraeds=4"), ElementsAre(HasSubstr("meant threads=N")));
  EXPECT_THAT(notes("a Path=/mnt"), ElementsAre(HasSubstr("path= is read as a label")));
  EXPECT_THAT(notes("a port=7000"), ElementsAre(HasSubstr("HOST:PORT")));
  EXPECT_THAT(notes("a rack=1 disk=ssd region=eu switch=s1 chassis=2 datacenter=x"), ElementsAre());
}

TEST(HostFile, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"# nobody\n", "names no host"},
      {"a\nb x=1 c", "line 2: 'c' is not a setting"},
      {"a slots 4", "'slots' is not a setting"},
      {"a /mnt", "'/mnt' is not a setting"},
      {"a rack=\"\" dir=/x", "'rack=' is not a setting"},
      {"a 7440", "write a:7440"},
      {"a,4", "the number 4 is no host"},
      {"a: 4", "no valid port"},
      {"10.0.0.1 node1", "one host or two"},
      {"n[1-99999] k=" + std::string(4000, 'x'), "32 MiB"},
      {"[a:children]\nb\n[b:children]\na\n[a]\nn1", "holds itself"},
      {"[a]\nn1 n2", "line 2: this is no KEY=VALUE"},
      {"[a]\nn1 ansible_host=-oProxyCommand", "not a host"},
      {"[a]\nn1 ansible_user=-l", "not a host"},
      {"[a:var]\nx=1", "no kind of section"},
      {"all:\n  hosts:\n    n1:\n   n2:", "line 4: not valid YAML"},
      {"all:\n  host:\n    n1:", "line 2: a group in Ansible's YAML holds only"},
      {"roles:\n  compute: n[1-4]", "--hosts @GROUP"},
      {"plugin: aws_ec2\nregions:\n  - eu", "ansible-inventory --list"},
      {"all: &a\n  children:\n    b: *a", "nested too deeply"},
      {"[a]\nn1 ansible_host={{ ip }}", "only Ansible can fill in"},
      {"n1,rack1\nn2,rack2", "looks like a table"},
      {"alpha\ta\nbeta\ta", "looks like a table"},
      {"hostname,rack\nn1,a,b", "line 2: this row does not fit"},
      {"Cluster,\nhostname,rack\nn1,a", "line 2: this looks like the header"},
      {"sep=;\nHost;Rack\nn1;a", "line 2: this looks like the header"},
      {"n[5-1]", "not a range"},
      {"n[1-2", "closing ]"},
      {"n[1-100001]", "100,000"},
      {"n[1-60000]\nm[1-60000]", "100,000"},
      {"n[0-4294967295]x[0-4294967295]y[0-4294967295]", "100,000"},
      {"-oProxyCommand=x", "not a host"},
      {"-l@a", "not a host"},
      {"a;b", "not a host"},
      {"a:0", "port 0"},
      {"a threads=0", "out of range"},
      {"a slots=1024\na", "more than 1024"},
      {"a dir=/x\na dir=/y", "other settings"},
      {std::string("a\0b\0", 4), "UTF-16"}};
  for (const auto& [text, cause] : cases) EXPECT_THAT(host_file_refusal(text), HasSubstr(cause));
}

// "NAME ADDRESS WORKERS" for each host.
std::vector<std::string> hosts_of_file(std::string_view text, const HostFileUse& use = {}) {
  std::vector<std::string> lines;
  for (const HostSpec& host : parse_host_file(text, "hosts", use).hosts) {
    lines.push_back(
        fmt::format("{} {} {}", host.name, host.address.with_port(), host.threads.value_or(0)));
  }
  return lines;
}

TEST(HostFile, ReadsWhatEachBatchSystemWrites) {
  for (const char* text :
       {"a 2 all.q@a UNDEFINED\nb 3 all.q@b <NULL>\n",
        "a 2 short@a 0,0:0,1\nb 3 long.q@b.site 0,0\n", "a 2 b 3\n", "a a b b b\n", "2*a 3*b\n",
        "a:2\nb:3\n", "a:1\nb:3\na:1\n", "a\t2\r\nb\t3"}) {
    EXPECT_THAT(hosts_of_file(text), ElementsAre("a a:7440 2", "b b:7440 3")) << text;
  }
  EXPECT_THAT(hosts_of_file("a b[1, 2] slots=4"),
              ElementsAre("a a:7440 4", "b1 b1:7440 4", "b2 b2:7440 4"));
}

TEST(HostFile, ALineForEachCoreOfALargeJobIsWithinTheLimit) {
  std::string text;
  for (int line = 0; line < 128'000; ++line) text += fmt::format("n{}\n", line / 128);
  const auto hosts = parse_host_file(text, "hosts").hosts;
  EXPECT_EQ(hosts.size(), 1000);
  EXPECT_EQ(hosts.back().threads, 128);
}

TEST(HostFile, ALowNumberIsACountAndNoPortIsTried) {
  const HostFileUse use{.find_agents = [](const std::vector<Address>& asked) {
    ADD_FAILURE() << "a port was tried";
    return asked;
  }};
  const char* text = "a:443\nb:4\nc:1024\nd:22";
  EXPECT_THAT(hosts_of_file(text, use),
              ElementsAre("a a:7440 443", "b b:7440 4", "c:1024 c:1024 0", "d d:7440 22"));
  EXPECT_THAT(parse_host_file("b:4", "hosts").notes, ElementsAre(HasSubstr("4 workers on b")));
  EXPECT_EQ(parse_host_list("b:4")[0].address.port, 4);
}

constexpr std::string_view kInventory = R"(; the site
head ansible_host=10.0.0.1 ansible_password=hunter2 db_pass=hunter2 rack=a
[Clients]  # these carry load
node[01:05:2] note=
gpu-[a:b]:2222 threads=2
[servers]
filer ansible_host = 10.0.0.9 ansible_user=admin ansible_port=2200 lockstep_port=7000
node01
[site:children]
clients
servers
[all:vars]
ansible_user=nobody
motd=it's [ours
[site:vars]
threads = 8
[clients:vars]
ansible_user="bench"
threads=4
)";

TEST(HostFile, ReadsAnAnsibleInventory) {
  EXPECT_THAT(hosts_of_file(kInventory),
              ElementsAre("head 10.0.0.1:7440 0", "node01 node01:7440 4", "node03 node03:7440 4",
                          "node05 node05:7440 4", "gpu-a gpu-a:7440 2", "gpu-b gpu-b:7440 2",
                          "filer 10.0.0.9:7000 8"));
  const auto [hosts, notes] = parse_host_file(kInventory, "hosts");
  EXPECT_THAT(hosts[0].labels, ElementsAre());
  EXPECT_THAT(parse_host_file(kInventory, "hosts", {.labels = {"rack"}}).hosts[0].labels,
              ElementsAre(testing::Pair("rack", "a")));
  EXPECT_THAT(hosts[1].labels, ElementsAre(testing::Pair("group", "clients")));
  EXPECT_EQ(hosts[0].login + hosts[1].login + hosts[6].login, "nobodybenchadmin");
  EXPECT_EQ(hosts[4].ssh_port, 2222);
  EXPECT_EQ(hosts[6].ssh_port, 2200);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("every group"), HasSubstr("ssh's")));
}

TEST(HostFile, ReadsAnInventoryInYamlAsInIni) {
  const char* yaml = R"(---
all:
  hosts:
    head: {ansible_host: 10.0.0.1, db_pass: hunter2, rack: a}
  vars:
    ansible_user: nobody
    vaulted: !vault |
      $ANSIBLE_VAULT;1.1;AES256
    disks: [sda, sdb]
  children:
    site:
      vars: &site
        threads: 8
      children:
        Clients:
          vars: {<<: *site, ansible_user: bench, threads: 4}
          hosts:
            node[01:05:2]:
            "gpu-[a:b]:2222":
              threads: 2
        servers:
          hosts:
            filer:
              ansible_host: 10.0.0.9
              ansible_user: admin
              ansible_port: 2200
              lockstep_port: 7000
            node01:
)";
  EXPECT_EQ(hosts_of_file(yaml), hosts_of_file(kInventory));
  EXPECT_EQ(hosts_of_file(yaml, {.groups = "@servers"}),
            hosts_of_file(kInventory, {.groups = "@servers"}));
  const auto hosts = parse_host_file(yaml, "hosts", {.labels = {"rack"}}).hosts;
  EXPECT_THAT(hosts[0].labels, ElementsAre(testing::Pair("rack", "a")));
  EXPECT_EQ(hosts[0].login + hosts[1].login + hosts[6].login, "nobodybenchadmin");
  EXPECT_THAT(hosts_of_file(R"({"_meta": {"hostvars": {"n1": {"ansible_host": "10.0.0.1"}}},
                                "all": {"children": ["web"]}, "web": {"hosts": ["n1", "n2"]}})"),
              ElementsAre("n1 10.0.0.1:7440 0", "n2 n2:7440 0"));
}

TEST(HostFile, PassesOverOtherProgramsVariables) {
  const char* text = R"([a]
n1 data=/dev/sdb motd={{ lookup('file', "a b") }} threads=auto agent=zabbix
n2 ansible_host={{ inventory_hostname }}.site ansible_user="{{ admin }}" data=10.1.0.2
)";
  EXPECT_THAT(hosts_of_file(text), ElementsAre("n1 n1:7440 0", "n2 n2.site:7440 0"));
  const auto [hosts, notes] = parse_host_file(text, "hosts");
  EXPECT_EQ(hosts[0].data_address + hosts[0].agent_program + hosts[1].login, "");
  EXPECT_EQ(hosts[1].data_address, "10.1.0.2");
  EXPECT_THAT(notes, testing::Contains(HasSubstr("data is left out")));
}

TEST(HostFile, ReadsATableByItsHeader) {
  for (const char* text :
       {"hostname,rack,threads\nn1,a,2\nn2,b,\n",
        "\xEF\xBB\xBFRack;Host Name;Threads\r\na;n1;2\r\n;;\r\nb;n2;\r\n",
        "name\track\tslots\nn1\ta\t2\nn2\tb\n", "NODE  RACK THREADS\nn1 a 2\nn2 b\n",
        "\"host\", \"rack\",threads,ipmi\n\"n1\", a ,2,\"x,y\"\nn2,b,,z\n"}) {
    EXPECT_THAT(hosts_of_file(text), ElementsAre("n1 n1:7440 2", "n2 n2:7440 0")) << text;
    EXPECT_THAT(parse_host_file(text, "hosts").hosts[1].labels, ElementsAre()) << text;
    EXPECT_THAT(parse_host_file(text, "hosts", {.labels = {"rack"}}).hosts[1].labels,
                ElementsAre(testing::Pair("rack", "b")));
  }
  EXPECT_THAT(hosts_of_file("Hostname\nn1\n"), ElementsAre("n1 n1:7440 0"));
  for (const char* hosts : {"n1,n2\nn3,n4", "alpha beta\ngamma delta", "a1 b1\nb2 a2"})
    EXPECT_EQ(hosts_of_file(hosts).size(), 4) << hosts;
}

TEST(HostFile, GroupsAreChosenByName) {
  const auto chosen = [](std::string_view text, const std::string& groups) {
    return host_names(parse_host_file(text, "hosts", {.groups = groups}).hosts);
  };
  EXPECT_THAT(chosen(kInventory, "@servers"), ElementsAre("node01", "filer"));
  EXPECT_EQ(chosen(kInventory, "@site").size(), 6);
  EXPECT_EQ(chosen(kInventory, "@all").size(), 7);
  EXPECT_THROW(chosen(kInventory, "@client"), Error);
  EXPECT_THROW(chosen("a\nb", "@all"), Error);
  const char* groups = "adm: n0\noss: n4 n5 # disks\nio: @oss,n[5-9/4]\nspare:\n";
  EXPECT_THAT(chosen(groups, "@io"), ElementsAre("n4", "n5", "n9"));
  EXPECT_THAT(chosen(groups, ""), ElementsAre("n0", "n4", "n5", "n9"));
}

RC_GTEST_PROP(HostList, ARangeIsItsMembers, ()) {
  const int first = *rc::gen::inRange(0, 2000);
  const int last = first + *rc::gen::inRange(0, 30);
  std::vector<std::string> members;
  for (int number = first; number <= last; ++number) {
    members.push_back(fmt::format("n{:03}", number));
  }
  RC_ASSERT(host_names(parse_host_list(fmt::format("n[{:03}-{:03}]", first, last))) == members);
}

}  // namespace
}  // namespace lockstep
