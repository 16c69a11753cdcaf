#include "base/settings.hpp"

#include <gmock/gmock.h>

#include <cstdlib>

#include "base/error.hpp"

namespace farside {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

settings with(const char* name, const char* value) {
    struct unsetter {
        const char* name;
        ~unsetter() { unsetenv(name); }
    } const afterwards{name};
    setenv(name, value, 1);
    return settings::read();
}

void expect_refused(const char* name, std::initializer_list<const char*> values, const char* mend) {
    for (const char* value : values) {
        EXPECT_THAT([&] { with(name, value); }, testing::ThrowsMessage<error>(testing::AllOf(
                                                    HasSubstr(name), HasSubstr(value), HasSubstr(mend))));
    }
}

TEST(Settings, Transports) {
    for (const char* both : {"shm,tcp", "TCP; Shm\r\n", "tcp shm"}) {
        EXPECT_EQ(with("FARSIDE_TRANSPORTS", both).transports.names(), "shm,tcp");
    }
    EXPECT_EQ(with("FARSIDE_TRANSPORTS", " Tcp,").transports.names(), "tcp");
    for (const char* all : {"", " ", "tcp, Libfabric; VERBS shm", "ofi,verbs,tcp,shm"}) {
        EXPECT_EQ(with("FARSIDE_TRANSPORTS", all).transports.names(), "shm,verbs,ofi,tcp");
    }
    EXPECT_FALSE(with("FARSIDE_TRANSPORTS", "").transports.is_explicit);
    expect_refused("FARSIDE_TRANSPORTS", {"udp", "shm+tcp", "tcp,sm"}, "shm, verbs, ofi and tcp");
}

TEST(Settings, Patience) {
    EXPECT_EQ(with("FARSIDE_PATIENCE", " 0.5 S").patience, 500ms);
    EXPECT_EQ(with("FARSIDE_PATIENCE", "1").patience, 1s);
    for (const char* never : {"Off", "0", "no"}) {
        EXPECT_EQ(with("FARSIDE_PATIENCE", never).patience, std::nullopt);
    }
    expect_refused("FARSIDE_PATIENCE", {"on", "5m", "-1"}, "seconds from 0.1");
}

TEST(Settings, Statistics) {
    EXPECT_FALSE(with("FARSIDE_STATS", "Off").keeps_statistics);
    EXPECT_TRUE(with("FARSIDE_STATS", "YES").keeps_statistics);
    EXPECT_EQ(with("FARSIDE_STATS", "YES").statistics_file, "");
    EXPECT_EQ(with("FARSIDE_STATS", " My Run, 2.JSON\n").statistics_file, "My Run, 2.JSON");
    expect_refused("FARSIDE_STATS", {"json", "./app"}, "ends in .json");
}

TEST(Settings, Rails) {
    EXPECT_THAT(with("FARSIDE_RAILS", " eth0, enP1s0;ib0.100").rails,
                ElementsAre("eth0", "enp1s0", "ib0.100"));
}

TEST(Settings, Ports) {
    for (const char* range : {"5000-5100", " 5000 - 5100\n", "5000:5100", "5000..5100", "5000 5100"}) {
        const port_range ports = with("FARSIDE_PORTS", range).ports;
        EXPECT_EQ(std::pair(+ports.first, +ports.last), std::pair(5000, 5100)) << range;
    }
    EXPECT_EQ(with("FARSIDE_PORTS", "65535").ports.last, 65535);
    expect_refused("FARSIDE_PORTS", {"0", "70000", "5100-5000", "5000,5100", "5000-", "-5", "1-2-3", "any"},
                   "such as 50000-50100");
}

TEST(Settings, Timeout) {
    EXPECT_EQ(with("FARSIDE_TIMEOUT", "").timeout, 30s);
    for (const char* time : {"2.5", " 2.5s", "2.50 Seconds"}) {
        EXPECT_EQ(with("FARSIDE_TIMEOUT", time).timeout, 2500ms);
    }
    expect_refused("FARSIDE_TIMEOUT", {"0", "-1", "2,5", "5m", "500ms", "nan", "inf", "1e9", "soon"},
                   "seconds from 1 to 86400");
}

TEST(Settings, AMistypedNameIsReportedWithTheValidOnes) {
    setenv("Farside_Rail", "eth0", 1);
    EXPECT_THAT(settings::complaints(),
                testing::Contains(testing::AllOf(HasSubstr("\"Farside_Rail\""), HasSubstr("FARSIDE_RAILS"))));
    unsetenv("Farside_Rail");
}

}  // namespace
}  // namespace farside
