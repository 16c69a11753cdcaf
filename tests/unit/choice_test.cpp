#include "transport/rdma/choice.hpp"

#include <gmock/gmock.h>

namespace farside::rdma {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

port_offer offer_of(const std::string& device, double gigabits, rdma_family family = rdma_family::verbs) {
    return {device, {device, device + ":1", "interface_of_" + device}, family, gigabits};
}

settings naming_rails(const char* rail) { return {.rails = {rail}}; }

settings naming_networks(bool verbs, bool ofi) {
    return {.transports = {.networks = {verbs, ofi, false, false}, .is_explicit = true}};
}

std::vector<std::string> rails_among(const std::vector<port_offer>& ports, const settings& chosen = {},
                                     const std::string& fabric = "") {
    const std::vector<std::string> causes = choose_ports(ports, fabric, chosen);
    std::vector<std::string> rails;
    for (std::size_t index = 0; index < ports.size(); ++index) {
        if (causes.at(index).empty()) rails.push_back(ports[index].device);
    }
    return rails;
}

TEST(RdmaChoice, EmulatedVerbsAreTakenOnlyIfNamed) {
    for (const rdma_family family : {rdma_family::software, rdma_family::omni_path}) {
        const std::vector ports{offer_of("Dev0", 100, family)};
        EXPECT_THAT(choose_ports(ports, "", {}), ElementsAre(HasSubstr("software")));
        EXPECT_THAT(rails_among(ports, naming_rails("interface_of_dev0")), IsEmpty());
        EXPECT_THAT(rails_among(ports, naming_rails("dev0")), ElementsAre("Dev0"));
        EXPECT_THAT(rails_among(ports, naming_rails("dev0:1")), ElementsAre("Dev0"));
        EXPECT_THAT(rails_among(ports, naming_networks(true, false)), ElementsAre("Dev0"));
    }
}

TEST(RdmaChoice, SoftRoceNeitherJoinsNorDisplacesHardware) {
    const std::vector ports{offer_of("rxe0", 200, rdma_family::software), offer_of("mlx5_0", 25)};
    EXPECT_THAT(rails_among(ports), ElementsAre("mlx5_0"));
    EXPECT_THAT(rails_among(ports, naming_networks(true, false)), ElementsAre("mlx5_0"));
}

TEST(RdmaChoice, SlingshotAndEfaComeBeforeEveryPort) {
    const std::vector ports{offer_of("rxe0", 200, rdma_family::software), offer_of("mlx5_0", 100)};
    EXPECT_THAT(choose_ports(ports, "cxi0", {}), ElementsAre(HasSubstr("software"), HasSubstr("cxi0")));
    EXPECT_THAT(rails_among(ports, naming_networks(true, true), "cxi0"), IsEmpty());
    EXPECT_THAT(rails_among(ports, naming_networks(true, false), "cxi0"), ElementsAre("mlx5_0"));
    EXPECT_THAT(rails_among(ports, naming_rails("mlx5_0"), "cxi0"), ElementsAre("mlx5_0"));
}

TEST(RdmaChoice, OnlyPortsNearTheBestSpeedAreRails) {
    const std::vector ports{offer_of("slow", 25), offer_of("fast", 200), offer_of("half", 100),
                            offer_of("unknown", 0)};
    EXPECT_THAT(rails_among(ports), ElementsAre("fast", "half", "unknown"));
    EXPECT_THAT(choose_ports(ports, "", {}).front(), HasSubstr("it has 25 Gb/s, and fast has 200"));
    EXPECT_THAT(rails_among(ports, naming_rails("slow")), ElementsAre("slow"));
}

TEST(RdmaChoice, ALesserPortDoesNotStandInForTheFabric) {
    port_offer irdma = offer_of("irdma0", 100);
    irdma.has_shared_receives = false;
    for (const port_offer& fabric : {irdma, offer_of("hfi1_0", 25, rdma_family::omni_path)}) {
        const std::vector ports{fabric, offer_of("mlx5_0", 25)};
        EXPECT_THAT(rails_among(ports), IsEmpty());
        EXPECT_THAT(rails_among(ports, naming_networks(true, false)), ElementsAre("mlx5_0"));
    }
}

TEST(RdmaChoice, SpeedsAreDecodedAsVerbsEncodesThem) {
    EXPECT_EQ(gigabits_of(1, 1), 2.5);
    EXPECT_EQ(gigabits_of(32, 2), 100);   // EDR, four lanes.
    EXPECT_EQ(gigabits_of(64, 16), 100);  // HDR, two lanes.
    EXPECT_EQ(gigabits_of(128, 2), 400);  // NDR, four lanes.
    EXPECT_EQ(gigabits_of(0, 2), 0);
}

TEST(RdmaChoice, OnlySlingshotsAndEfasProvidersAreTakenUnasked) {
    for (const char* provider : {"cxi", "efa"}) EXPECT_EQ(objection_to(provider, true, {}), "");
    for (const char* provider : {"verbs;ofi_rxm", "verbs;ofi_rxd", "psm2", "psm3", "opx", "tcp;ofi_rxm"}) {
        EXPECT_NE(objection_to(provider, false, {}), "") << provider;
        EXPECT_EQ(objection_to(provider, false, naming_networks(false, true)), "") << provider;
    }
}

TEST(RdmaChoice, AProviderThatCouldPatchMunmapIsRefusedEvenIfNamed) {
    const settings named = naming_networks(false, true);
    EXPECT_THAT(std::string{objection_to("verbs;ofi_rxm", true, named)}, HasSubstr("FI_MR_CACHE_MONITOR"));
    EXPECT_EQ(objection_to("tcp;ofi_rxm", true, named), "");
}

}  // namespace
}  // namespace farside::rdma
