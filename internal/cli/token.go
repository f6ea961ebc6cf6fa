package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	certutil "k8s.io/client-go/util/cert"

	"github.com/atoll-fleet/atoll/internal/bootstrap"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

const longestTokenLife = 365 * 24 * time.Hour

func newTokenCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Make, list and revoke the tokens with which clusters join in pull mode",
		Example: "  atoll token create --label region=eu > bootstrap.yaml\n  atoll token list",
		GroupID: groupMembers,
		Args:    noArguments,
		RunE:    func(*cobra.Command, []string) error { return usagef("say create, list or revoke") },
	}
	cmd.AddCommand(newTokenCreateCommand(a), newTokenListCommand(a), newTokenRevokeCommand(a))
	return cmd
}

func newTokenCreateCommand(a *app) *cobra.Command {
	var (
		grant          bootstrap.Grant
		life           time.Duration
		pairs          []string
		server, caFile string
	)
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Print a bootstrap kubeconfig with which clusters join in pull mode",
		Long: `Print a bootstrap kubeconfig with which clusters join in pull mode.

It holds the hub's address, its certificate authority, and a token that can only ask to join.
Whoever has it can join a cluster with the token's labels, and so receives all that is delivered to
such clusters, Secrets included. It is printed once; the hub keeps only its hash.

A token cannot claim a name that is in use, unless it is made for that name with --cluster.`,
		Example: `  atoll token create --label region=eu > bootstrap.yaml
  atoll token create --uses 50 --ttl 168h --label site=store --server https://hub.example.com:6443

  # For a ManagedCluster that was written beforehand, or whose agent lost its credential.
  atoll token create --cluster edge-1

  # For a child hub.
  atoll token create --hub --label region=asia`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if grant.Labels, err = parseLabelFlags(pairs); err != nil {
				return err
			}
			if err := checkGrant(grant, life, a.namespace); err != nil {
				return usageError{err}
			}
			endpoint, err := a.hubEndpoint(server, caFile)
			if err != nil {
				return err
			}
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			token, text, err := bootstrap.Create(cmd.Context(), hub, grant, life)
			if err != nil {
				return err
			}
			kubeconfig, err := bootstrap.Kubeconfig(endpoint, text)
			if err == nil {
				_, err = a.out.Write(kubeconfig)
			}
			if err != nil {
				return errors.Join(err, bootstrap.Revoke(cmd.Context(), hub, token.ID))
			}
			noun := "cluster"
			if grant.Hub {
				noun = "child hub"
			}
			admits := phrase.Count(grant.Uses, noun)
			if grant.Cluster != "" {
				admits = noun + " " + grant.Cluster
			} else if grant.Uses == 0 {
				admits = "any number of " + noun + "s"
			}
			fmt.Fprintf(a.errOut, "Token %s admits %s until %s. For a member, run:\n  atoll install --agent --name %s --bootstrap-kubeconfig FILE\n",
				token.ID, admits, token.Expires.UTC().Format(time.RFC3339), cmp.Or(grant.Cluster, "NAME"))
			return nil
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&life, "ttl", 24*time.Hour, "how long the token can be used; clusters that have joined stay")
	flags.IntVar(&grant.Uses, "uses", 1, "how many clusters may join with it; 0 is any number")
	flags.StringSliceVar(&pairs, "label", nil, "a label for each cluster that joins with it, as KEY=VALUE (repeatable)")
	flags.BoolVar(&grant.Hub, "hub", false, "those that join with it are hubs, which pass what they get on to their own members")
	flags.StringVar(&grant.Cluster, "cluster", "", "the only name that may join with it, even if that name is in use")
	flags.StringVar(&grant.Namespace, "cluster-namespace", "", "with --cluster, its namespace on the hub (default: clusternet-NAME)")
	flags.StringVar(&server, "server", "", "the URL at which members reach the hub (default: the kubeconfig's)")
	flags.StringVar(&caFile, "certificate-authority", "", "a file with the authority to pin (default: the kubeconfig's)")
	return cmd
}

func checkGrant(grant bootstrap.Grant, life time.Duration, namespaceFlag string) error {
	switch {
	case namespaceFlag != "":
		return errors.New("token takes no --namespace; choose a cluster's namespace on the hub with --cluster-namespace")
	case life < time.Second || life > longestTokenLife:
		return fmt.Errorf("--ttl takes a time from 1s to 8760h, not %s", life)
	case grant.Uses < 0:
		return errors.New("--uses must not be negative")
	case grant.Namespace != "" && grant.Cluster == "":
		return errors.New("--cluster-namespace needs --cluster, as no two clusters share a namespace")
	}
	return membership.JoinRequest{Name: cmp.Or(grant.Cluster, "any"), Namespace: grant.Namespace, Labels: grant.Labels}.Validate()
}

// hubEndpoint says how members find the hub and recognize it.
func (a *app) hubEndpoint(server, caFile string) (membership.Endpoint, error) {
	config, err := a.restConfig()
	if err != nil {
		return membership.Endpoint{}, err
	}
	config.Proxy = nil // this machine's is not the members'
	if server != "" {
		config.Host, config.ServerName = server, ""
	}
	if caFile != "" {
		if config.CAData, err = os.ReadFile(caFile); err == nil {
			_, err = certutil.ParseCertsPEM(config.CAData)
		}
		if config.Insecure = false; err != nil {
			return membership.Endpoint{}, fmt.Errorf("--certificate-authority %s: %w", caFile, err)
		}
	}
	endpoint, err := membership.EndpointOf(config)
	switch {
	case err != nil:
		return endpoint, fmt.Errorf("the hub's address: %w", err)
	case endpoint.Insecure:
		return endpoint, errors.New("the kubeconfig says insecure-skip-tls-verify, so there is no authority to pin; name the hub's with --certificate-authority")
	case endpoint.CA == "":
		a.warnf("the kubeconfig names no authority, so agents will trust any public one; pin the hub's with --certificate-authority")
	}
	if server == "" && isLoopback(endpoint.Server) {
		a.warnf("only agents on this machine can reach %s; for others, give the hub's address with --server", endpoint.Server)
	}
	return endpoint, nil
}

func isLoopback(server string) bool {
	parsed, err := url.Parse(server)
	if err != nil {
		return false
	}
	address, err := netip.ParseAddr(parsed.Hostname())
	return parsed.Hostname() == "localhost" || err == nil && address.IsLoopback()
}

func newTokenListCommand(a *app) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the bootstrap tokens, without their secret",
		Example: "  atoll token list\n  atoll token list -o json",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			tokens, err := bootstrap.List(cmd.Context(), hub)
			switch {
			case err != nil:
				return err
			case output.structured():
				return output.print(a.out, map[string]any{"tokens": tokens})
			case len(tokens) == 0:
				fmt.Fprintln(a.errOut, "No tokens; make one with 'atoll token create'.")
				return nil
			}
			t := newTable(a.out, "ID", "STATUS", "EXPIRES", "USED", "CLUSTER", "LABELS")
			for _, token := range tokens {
				status, expires, limit := "Valid", "in "+duration.HumanDuration(time.Until(token.Expires)), "unlimited"
				if token.Spent() {
					status = "Spent"
				}
				if !time.Now().Before(token.Expires) {
					status, expires = "Expired", duration.HumanDuration(time.Since(token.Expires))+" ago"
				}
				if token.Uses > 0 {
					limit = strconv.Itoa(token.Uses)
				}
				admits := cmp.Or(token.Cluster, "<any>")
				if token.Hub {
					admits += " (hub)"
				}
				t.row(token.ID, status, expires, fmt.Sprintf("%d/%s", token.Used, limit), admits, labels.FormatLabels(token.Labels))
			}
			return t.flush()
		},
	}
	output.addTo(cmd, formatJSON, formatYAML)
	return cmd
}

func newTokenRevokeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "revoke ID...",
		Short:             "End bootstrap tokens; the clusters that joined with them stay",
		Example:           "  atoll token revoke k3v7q2m4xa",
		Args:              arguments(1, math.MaxInt, "name the tokens by the IDs that 'atoll token list' shows"),
		ValidArgsFunction: completingEach(a.tokenIDs),
		RunE: func(cmd *cobra.Command, ids []string) error {
			isID := regexp.MustCompile(`^[a-z0-9]{1,32}$`)
			for _, id := range ids {
				if !isID.MatchString(id) { // not quoted, as it may be the token itself
					return usagef("revoke takes the IDs that 'atoll token list' shows")
				}
			}
			hub, err := a.hubClient()
			if err != nil {
				return err
			}
			var failures []error
			for _, id := range ids {
				if err := bootstrap.Revoke(cmd.Context(), hub, id); err != nil {
					failures = append(failures, fmt.Errorf("token %s: %w", id, err))
				} else {
					fmt.Fprintf(a.out, "token %s revoked\n", id)
				}
			}
			return errors.Join(failures...)
		},
	}
}
