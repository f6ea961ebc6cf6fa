package review

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
)

func self(_ context.Context, caller user.Info, review *authenticationv1.SelfSubjectReview) error {
	review.Status.UserInfo = userInfo(caller)
	return nil
}

func (r reviewer) token(ctx context.Context, _ user.Info, review *authenticationv1.TokenReview) error {
	if review.Spec.Token == "" {
		return apierrors.NewBadRequest("spec.token is empty")
	}
	review.Status = authenticationv1.TokenReviewStatus{}
	answer, ok, err := r.tokens.AuthenticateToken(authenticator.WithAudiences(ctx, review.Spec.Audiences), review.Spec.Token)
	if err != nil {
		review.Status.Error = err.Error()
	} else if ok {
		who := userInfo(answer.User)
		who.Groups = append(who.Groups, user.AllAuthenticated)
		review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: who, Audiences: answer.Audiences}
	}
	return nil
}

func userInfo(who user.Info) authenticationv1.UserInfo {
	extra := map[string]authenticationv1.ExtraValue{}
	for key, values := range who.GetExtra() {
		extra[key] = values
	}
	return authenticationv1.UserInfo{Username: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups(), Extra: extra}
}
