package notify

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/wneessen/go-mail"
)

// maxReply bounds what is kept of a mail server's words.
const maxReply = 500

var (
	// enhancedCode is that of RFC 3463, which follows the reply's own.
	enhancedCode = regexp.MustCompile(`^\d{3}[ -]"?#?(\d\.\d{1,3}\.\d{1,3})\b`)
	// recipientCodes say that the mailbox or its domain does not exist, is malformed or ambiguous, has moved, takes no mail, or is disabled.
	// A full mailbox, 5.2.2, may be emptied, and from Exchange it may be the sender's.
	recipientCodes = []string{"5.1.1", "5.1.2", "5.1.3", "5.1.4", "5.1.6", "5.1.10", "5.2.1"}
	senderCodes    = []string{"5.1.7", "5.1.8"}

	// policyCode may stand anywhere: qmail puts its code last, and each line of a reply has its own.
	policyCode = regexp.MustCompile(`\b5\.7\.\d`)

	// Many servers put off until RCPT their refusal of the client or the sender, and may say "user unknown" of that.
	operatorWords = regexp.MustCompile(`\bsender\b|\b(mail|envelope)[ -]from\b|\bfrom address|return.path|\bauth(enticat\w*)?\b|starttls|\b(helo|ehlo)\b|` +
		`client host|\brelay|\byour account|\brate\b`)
	// recipientWords are for servers that give no code, as Exim and Amazon SES, or one that says too little, as sendmail's 5.3.0.
	// None may have a second meaning, as do "invalid recipient", by which OpenSMTPD also refuses to relay, and "mailbox unavailable".
	recipientWords = regexp.MustCompile(`(no such|unknown|non-?existent) (local )?(user|recipient|mailbox)|` +
		`(user|recipient|mailbox) (is |was )?(unknown|not found|does ?n[o']t exist)|` +
		`no mailbox|not a valid mailbox|invalid rcpt to address|recipient address rejected: need fully`)

	addresses = regexp.MustCompile(`[^\s<>"]+@[^\s<>":,;]*[^\s<>":,;.]`)
)

// explainRefusal is final only if the server refuses the recipient itself. All else may pass, or be put right by the operator.
// In doubt it is not final, since a needless retry costs less than a lost mail.
func explainRefusal(refusal *mail.SendError, from, to string) error {
	// The library gives the server's words only within its own, and with their line ends escaped.
	reply, _, _ := strings.Cut(strings.TrimPrefix(refusal.Error(), refusal.Reason.String()+": "), ", affected ")
	reply = strings.Join(strings.Fields(strings.ReplaceAll(reply, `\n`, " ")), " ")
	switch code := refusal.ErrorCode(); {
	case code < 500:
		return fmt.Errorf("the mail server put it off (%.*s)", maxReply, reply)
	case code/10 != 53 && refusesRecipient(refusal.Reason, strings.ToLower(reply), from, to): // 53x is about the login
		return final{fmt.Errorf("the mail server refused the recipient (%.*s); correct the address", maxReply, reply)}
	default:
		return fmt.Errorf("the mail server refused it (%.*s); check the login in --smtp, --mail-from, and what that server lets them send", maxReply, reply)
	}
}

func refusesRecipient(step mail.SendErrReason, reply, from, to string) bool {
	var code string
	if match := enhancedCode.FindStringSubmatch(reply); match != nil {
		code = match[1]
	}
	named := addresses.FindAllString(reply, -1)
	onlySender := slices.Contains(named, strings.ToLower(from)) && !slices.Contains(named, strings.ToLower(to))
	words := strings.ReplaceAll(addresses.ReplaceAllString(reply, ""), "relay recipient table", "") // Postfix's list of known users
	if step == mail.ErrSMTPMailFrom || onlySender || slices.Contains(senderCodes, code) || policyCode.MatchString(words) || operatorWords.MatchString(words) {
		return false
	}
	// A message has one recipient, so a code that comes after DATA is about that one too. Mere words could then be about any header.
	// Words about a domain may mean that the server does not relay to it.
	return slices.Contains(recipientCodes, code) || step == mail.ErrSMTPRcptTo && recipientWords.MatchString(words) && !strings.Contains(words, "domain")
}
