package testplugin

import "math/rand/v2"

// Random gives n letters and digits that depend only on n. Tests build their sample
// tokens from it, so that the repository holds none.
func Random(n int) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ01234567890123456789"
	random := rand.New(rand.NewPCG(7, uint64(n)))
	out := make([]byte, n)
	for i := range out {
		out[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(out)
}

// PrivateKey has the form of a private key in PEM.
func PrivateKey() string {
	body := Random(150)
	return "-----BEGIN PRIVATE" + " KEY-----\n" + body[:64] + "\n" + body[64:128] + "\n" + body[128:] + "==\n" +
		"-----END PRIVATE KEY-----\n"
}
