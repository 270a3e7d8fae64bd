// Runs the Gateway API conformance suite as it is published. ../suite.ts builds this, and reads what it prints.
package suite

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/gateway-api/conformance"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/conformance/utils/config"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"
	"sigs.k8s.io/gateway-api/pkg/features"
)

var (
	nameServer  = flag.String("name-server", "", "The DNS server that knows the load balancers")
	scored      = flag.String("scored", "", "The tests that should pass")
	scoredWait  = flag.Duration("scored-wait", time.Hour, "The most that each of their timeouts may be")
	skipped     = flag.String("skipped", "", "The tests that should fail, which are tried last")
	skippedWait = flag.Duration("skipped-wait", time.Hour, "The most that each of their timeouts may be")
)

// TestCatalogue prints each Gateway test, with its features and the parts of profiles in which it counts.
func TestCatalogue(t *testing.T) {
	profiles := []suite.ConformanceProfile{
		suite.GatewayHTTPConformanceProfile,
		suite.GatewayTCPConformanceProfile,
		suite.GatewayUDPConformanceProfile,
		suite.GatewayTLSConformanceProfile,
		suite.GatewayGRPCConformanceProfile,
	}
	for _, test := range tests.ConformanceTests {
		if !slices.Contains(test.Features, features.SupportGateway) {
			continue
		}
		parts := []string{}
		for _, profile := range profiles {
			name := strings.TrimPrefix(string(profile.Name), "GATEWAY-")
			if profile.CoreFeatures.HasAll(test.Features...) {
				parts = append(parts, name+" core")
			} else if profile.CoreFeatures.Union(profile.ExtendedFeatures).HasAll(test.Features...) {
				parts = append(parts, name+" extended")
			}
		}
		line, err := json.Marshal(map[string]any{"name": test.ShortName, "features": test.Features, "parts": parts})
		if err != nil {
			t.Fatal(err)
		}
		fmt.Println(string(line))
	}
}

func TestConformance(t *testing.T) {
	// Every client of the suite, of whichever protocol, looks names up through this.
	net.DefaultResolver = &net.Resolver{
		PreferGo: true,
		Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "udp", *nameServer)
		},
	}
	s, err := suite.NewConformanceTestSuite(conformance.DefaultOptions(t))
	if err != nil {
		t.Fatal(err)
	}
	s.Setup(t, tests.ConformanceTests)

	// A subtest ends only when its parallel tests have.
	run := func(phase string, chosen []suite.ConformanceTest, wait time.Duration) {
		s.TimeoutConfig = capped(s.TimeoutConfig, wait)
		t.Run(phase, func(t *testing.T) {
			if err := s.Run(t, chosen); err != nil {
				t.Fatal(err)
			}
		})
	}
	// One at a time: side by side, one test's ReferenceGrant permits what another expects to see refused.
	inTurn := named(*scored)
	for i := range inTurn {
		inTurn[i].Parallel = false
	}
	run("scored", inTurn, *scoredWait)
	for _, test := range named(*skipped) {
		s.SupportedFeatures.Insert(test.Features...)
	}
	run("skipped", named(*skipped), *skippedWait)
}

func named(list string) []suite.ConformanceTest {
	names := strings.Split(list, ",")
	return slices.DeleteFunc(slices.Clone(tests.ConformanceTests), func(test suite.ConformanceTest) bool {
		return !slices.Contains(names, test.ShortName)
	})
}

func capped(timeouts config.TimeoutConfig, most time.Duration) config.TimeoutConfig {
	for _, field := range reflect.ValueOf(&timeouts).Elem().Fields() {
		if timeout, ok := field.Interface().(time.Duration); ok {
			field.SetInt(int64(min(timeout, most)))
		}
	}
	return timeouts
}
